// Package external works with tables of other formats, which today are Delta Lake, Hudi and Iceberg. Attach shows such a table in
// the lake, Import copies one into a native table, and package publish writes a native table as a Delta table. A source is never written to.
//
// Package tablelog defines the Reader that each format implements: it turns a log into Parquet files and deletion vectors. Packages delta,
// hudi and iceberg are the readers, and avroio decodes Avro for them. Package attached works out versions, times, counts and changes from
// any Reader. To add a format, write a package that implements tablelog.Reader, and add it to tableFormats.
package external

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/hudi"
	"lakefs-mount/internal/external/iceberg"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage/cache"
)

// tableFormat is a format that can be attached and imported.
type tableFormat struct {
	name             string // as stored in the lake's metadata
	title            string // for messages
	metadataDir      string // the folder by which a table is recognised
	hasMetaColumns   bool
	usesInstantIndex bool
	newReader        func(tablefolder.Folder, tablelog.Options) tablelog.Reader
}

// tableFormats is in order of detection. Delta is first, as a table that was converted or synced to Delta keeps its old metadata.
// Iceberg is last, as the other formats can write its metadata beside their own, and later.
var tableFormats = []tableFormat{
	{name: "delta", title: "Delta", metadataDir: delta.LogDir, newReader: delta.NewReader},
	{name: "hudi", title: "Hudi", metadataDir: hudi.MetaDir, hasMetaColumns: true, usesInstantIndex: true, newReader: hudi.NewReader},
	{name: icebergName, title: "Iceberg", metadataDir: iceberg.MetadataDir, usesInstantIndex: true, newReader: iceberg.NewReader},
}

const icebergName = "iceberg"

// source is where an attached table is.
type source struct {
	folder tablefolder.Folder
	// metadataFile is set if the table was given as one of Iceberg's metadata files. It is a name in the folder.
	metadataFile string
}

// sourceAt returns the source at a local path or a URL. format is empty if it is not known yet.
func sourceAt(path, format string, files func() *cache.Cache) (s source, err error) {
	if s.folder, err = tablefolder.At(path, files); err == nil && iceberg.IsMetadataFile(path) && (format == "" || format == icebergName) {
		path, s.metadataFile = iceberg.FolderOf(s.folder.String())
		s.folder, err = tablefolder.At(path, files)
	}
	return s, err
}

func (s source) String() string {
	if s.metadataFile != "" {
		return s.folder.Path(s.metadataFile)
	}
	return s.folder.String()
}

func formatNamed(name string) (tableFormat, error) {
	for _, format := range tableFormats {
		if format.name == name {
			return format, nil
		}
	}
	return tableFormat{}, fmt.Errorf("this release cannot read attached tables of the format %q; upgrade lakefs-mount", name)
}

// detectFormat returns the format of a source. path is the source as the user gave it.
func detectFormat(ctx context.Context, from source, path string) (tableFormat, error) {
	folder := from.folder
	if from.metadataFile != "" {
		if _, err := folder.Stamp(ctx, from.metadataFile); tablefolder.IsMissing(err) {
			return tableFormat{}, lake.NotFound("%s does not exist; give an Iceberg table's metadata file, or its folder", path)
		}
		return formatNamed(icebergName)
	}
	var titles, dirs []string
	for _, format := range tableFormats {
		if has, err := folder.HasFolder(ctx, format.metadataDir); has || err != nil {
			return format, err
		}
		titles, dirs = append(titles, format.title), append(dirs, format.metadataDir)
	}
	known := english.WordSeries(titles, "or")
	if isMissing(ctx, folder) {
		return tableFormat{}, lake.NotFound("%s does not exist; give the folder of a %s table", path, known)
	}
	return tableFormat{}, fmt.Errorf("%s is not a %s table, as it has none of %s; give the folder that has one, or load plain files with create",
		path, known, english.WordSeries(dirs, "and"))
}

// isMissing reports whether nothing is at the folder's path. It is false if that cannot be determined.
func isMissing(ctx context.Context, folder tablefolder.Folder) bool {
	if has, err := folder.HasFolder(ctx, "."); has || err != nil {
		return false
	}
	_, err := folder.Stamp(ctx, ".") // it may be a file
	return tablefolder.IsMissing(err)
}
