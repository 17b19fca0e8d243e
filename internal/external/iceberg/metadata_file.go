package iceberg

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/read/view"
)

const maxMetadataBytes = 256 << 20

// metadataFile is one metadata.json file of a table.
type metadataFile struct {
	spec.Metadata
	name      string
	digest    uint64
	snapshots map[int64]*spec.Snapshot
	// stamp is the state of a file that the user chose, and seen that of the folder in which the file was found.
	stamp tablefolder.Stamp
	seen  *tablefolder.Listing
}

// IsMetadataFile reports whether a path has the name of a table's metadata file.
func IsMetadataFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".gz"), ".metadata.json")
}

func (r *reader) readMetadata(ctx context.Context, name string) (*metadataFile, error) {
	data, err := r.folder.Read(ctx, name, maxMetadataBytes)
	if err != nil {
		return nil, err
	}
	m := &metadataFile{name: name, digest: xxh3.Hash(data), snapshots: map[int64]*spec.Snapshot{}}
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		data, err = gunzip(data)
	}
	if err == nil {
		err = m.UnmarshalJSON(data)
	}
	if err != nil && !errors.As(err, new(tablelog.FeatureError)) {
		err = fmt.Errorf("it is not valid Iceberg metadata: %v", err) //nolint:errorlint // an io.EOF must not end a caller's reading
	}
	for i := range m.Snapshots {
		m.snapshots[m.Snapshots[i].ID] = &m.Snapshots[i]
	}
	return m, explain(r.folder, name, err)
}

func gunzip(data []byte) ([]byte, error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if data, err = io.ReadAll(io.LimitReader(unpacked, maxMetadataBytes+1)); len(data) > maxMetadataBytes {
		return nil, fmt.Errorf("it unpacks to more than %d MiB, which is the limit", maxMetadataBytes>>20)
	}
	return data, err
}

// readCurrent reads the file that the user chose, or else the table's newest metadata file.
func (r *reader) readCurrent(ctx context.Context) (m *metadataFile, err error) {
	if r.MetadataFile != "" {
		stamp, err := r.folder.Stamp(ctx, r.MetadataFile)
		if err != nil {
			return nil, err
		} else if m, err = r.readMetadata(ctx, r.MetadataFile); err == nil {
			m.stamp = stamp
		}
		return m, err
	}
	seen, err := r.folder.Watch(ctx, MetadataDir)
	if err != nil {
		return nil, err
	}
	names, err := seen.Names(ctx)
	if err != nil {
		return nil, err
	}
	files := numberedFiles(names)
	if len(files) == 0 {
		return nil, fmt.Errorf("%s is not an Iceberg table, as it has no file such as %s/v1.metadata.json or %[2]s/00000-ID.metadata.json; "+
			"give the path of the table's metadata file, or load plain files with create", r.folder, MetadataDir)
	}
	m, err = r.readNewest(ctx, files)
	// A writer with a catalog makes its file under the final name, and commits only once the file is whole.
	if fault, is := errors.AsType[*view.ExternalFileError](err); is && len(files) > 1 && r.mayBeUnfinished(ctx, fault) {
		seen = nil // the folder will not change when the file is finished
		m, err = r.readNewest(ctx, slices.DeleteFunc(files, func(f numberedFile) bool { return r.folder.Path(f.name) == fault.Path }))
	}
	if err == nil {
		m.seen = seen
	}
	return m, err
}

// mayBeUnfinished reports whether a metadata file that cannot be read is still being written, or has been deleted by a writer that lost.
func (r *reader) mayBeUnfinished(ctx context.Context, fault *view.ExternalFileError) bool {
	const longestWrite = 10 * time.Second
	if strings.HasPrefix(path.Base(fault.Path), "v") || errors.Is(fault.Cause, fs.ErrPermission) {
		return false
	}
	info, err := r.folder.Stat(ctx, fault.Path)
	isRead := r.last != nil && r.folder.Path(r.last.name) == fault.Path
	return tablefolder.IsMissing(err) || err == nil && !isRead && time.Since(time.Unix(0, info.Modified)).Abs() < longestWrite
}

// numberedFile is a metadata file whose name says which commit of the table wrote it.
type numberedFile struct {
	name string
	ordinal
}

type ordinal struct {
	number uint64
	// byCatalog is set for 00012-ID.metadata.json, which counts once a catalog points to it. v12.metadata.json is itself the commit.
	byCatalog bool
}

var numberedName = base.LazyRegexp(`^(?:v(\d{1,19})|(\d{1,19})-[^.]+)(?:\.gz)?\.metadata\.json(?:\.gz)?$`)

// numberedFiles returns the metadata files among the names in MetadataDir, the highest number first.
func numberedFiles(names []string) (files []numberedFile) {
	for _, name := range names {
		if !IsMetadataFile(name) {
			continue
		} else if parts := numberedName().FindStringSubmatch(name); parts != nil {
			number, _ := strconv.ParseUint(parts[1]+parts[2], 10, 64) // some writers take the time in nanoseconds
			files = append(files, numberedFile{path.Join(MetadataDir, name), ordinal{number, parts[2] != ""}})
		}
	}
	slices.SortFunc(files, func(a, b numberedFile) int {
		return cmp.Or(cmp.Compare(b.number, a.number), strings.Compare(a.name, b.name))
	})
	return files
}

// head is what tells whether a metadata file is the newest of its folder.
type head struct {
	tableUUID string
	updatedMS int64
}

func (head) Bytes() int { return 256 }

// suspects returns the files that may show that the highest number is not the one newest commit. Numbers start again when a table is registered
// in a catalog, or is dropped and created in the same folder, and a commit that lost to another may leave its file. So a file is suspect if
// it ends a run of numbers, or shares its number. Of many, only the highest and the lowest are worth reading.
func suspects(files []numberedFile) []numberedFile {
	const mostAtEachEnd = 4
	counts := map[ordinal]int{}
	for _, f := range files {
		counts[f.ordinal]++
	}
	found := slices.DeleteFunc(slices.Clone(files), func(f numberedFile) bool {
		return counts[f.ordinal] == 1 && counts[ordinal{f.number + 1, f.byCatalog}] > 0
	})
	var kept []numberedFile
	for i, f := range found {
		if i < mostAtEachEnd || i >= len(found)-mostAtEachEnd || isHighest(files, f) {
			kept = append(kept, f)
		}
	}
	return kept
}

// isHighest reports whether no file with the same kind of name has a higher number.
func isHighest(files []numberedFile, f numberedFile) bool {
	return files[slices.IndexFunc(files, func(other numberedFile) bool { return other.byCatalog == f.byCatalog })].number == f.number
}

// readNewest reads the newest of some files. It does not need version-hint.text, which may lag behind the commits.
func (r *reader) readNewest(ctx context.Context, files []numberedFile) (*metadataFile, error) {
	var newest numberedFile
	var best head
	var read *metadataFile
	for _, f := range suspects(files) {
		found, isKnown := r.heads.Find(0, f.name)
		if !isKnown || !f.byCatalog { // a name with no ID may be used again
			m, err := r.readMetadata(ctx, f.name)
			if !isHighest(files, f) && errors.As(err, new(*view.ExternalFileError)) { // a writer that died has left it
				continue
			} else if err != nil {
				return nil, err
			}
			read, found = cmp.Or(read, m), head{m.TableUUID, m.LastUpdatedMS}
			r.heads.Put(0, f.name, found)
		}
		if found.tableUUID != best.tableUUID && found.tableUUID != "" && best.tableUUID != "" {
			return nil, r.ambiguous("belong to different tables", newest, f)
		} else if isHighest(files, f) && (newest.name == "" || found.updatedMS > best.updatedMS) {
			newest, best = f, found
		}
	}
	if i := slices.IndexFunc(files, func(f numberedFile) bool { return f.ordinal == newest.ordinal && f != newest }); i >= 0 {
		return nil, r.ambiguous("are rival commits", newest, files[i])
	}
	if newest.byCatalog && r.Noticef != nil {
		r.Noticef("the table is read from its newest metadata file, now %s; only its catalog knows whether that was committed, "+
			"so give the file that the catalog names if a write may have failed", newest.name)
		r.Noticef = nil
	}
	if read != nil && read.name == newest.name {
		return read, nil
	}
	return r.readMetadata(ctx, newest.name)
}

func (r *reader) ambiguous(how string, a, b numberedFile) error {
	return fmt.Errorf("%s has no single newest metadata file, as %s and %s %s; give the path of the file that the table's catalog names",
		r.folder, a.name, b.name, how)
}
