// Package external works with tables of other formats, which today are Delta Lake and Hudi. Attach shows such a table in the lake,
// Import copies one into a native table, and package publish writes a native table as a Delta table. A source is never written to.
//
// Package tablelog defines the Reader that each format implements: it turns a log into Parquet files and deletion vectors. Packages delta
// and hudi are the readers, and avroio decodes Avro for them. Package attached works out versions, times, counts and changes from any
// Reader. To add a format, write a package that implements tablelog.Reader, and add it to tableFormats.
package external

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/hudi"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/lake"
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
var tableFormats = []tableFormat{
	{name: "delta", title: "Delta", metadataDir: delta.LogDir, newReader: delta.NewReader},
	{name: "hudi", title: "Hudi", metadataDir: hudi.MetaDir, hasMetaColumns: true, usesInstantIndex: true, newReader: hudi.NewReader},
}

func formatNamed(name string) (tableFormat, error) {
	for _, format := range tableFormats {
		if format.name == name {
			return format, nil
		}
	}
	return tableFormat{}, fmt.Errorf("this release cannot read attached tables of the format %q; upgrade lakefs-mount", name)
}

// detectFormat returns the format of the table in a folder. path is the folder as the user gave it.
func detectFormat(ctx context.Context, folder tablefolder.Folder, path string) (tableFormat, error) {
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
	return tableFormat{}, fmt.Errorf("%s is not a %s table, as it has neither %s; give the folder that has one, or load plain files with create",
		path, known, strings.Join(dirs, " nor "))
}

// isMissing reports whether nothing is at the folder's path. It is false if that cannot be determined.
func isMissing(ctx context.Context, folder tablefolder.Folder) bool {
	if has, err := folder.HasFolder(ctx, "."); has || err != nil {
		return false
	}
	_, err := folder.Stamp(ctx, ".") // it may be a file
	return tablefolder.IsMissing(err)
}
