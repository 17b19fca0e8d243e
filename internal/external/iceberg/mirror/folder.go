package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
)

// The names of generated files have fields between dots. In a table's folder of lake.SnapshotsFolder they are
//
//	GENERATION.VERSION.RANDOM.metadata.json
//	GENERATION.VERSION.RANDOM.VARIANT.list.avro           a manifest list
//	GENERATION.VERSION.RANDOM.FIRST.LAST.manifest.avro    it has only files whose Seq is in that range
//
// where the version is the one that the file was made for. In a family's folder of lake.DerivedFolder they are
//
//	GENERATION.TABLE.index.json
//	PLACE.OBJECT.OTHER.DIGEST.copy.parquet
//	PLACE.OBJECT.OTHER.DIGEST.part.copy.parquet           a copy without some rows
//	PLACE.OBJECT.OTHER.DIGEST.SEQ.deletes.parquet
//
// where the objects are those that the file was made from, less their extensions. The digest decides what such a file holds, so all
// snapshots and tables of the family share it.
const (
	metadataSuffix = ".metadata.json"
	listSuffix     = ".list.avro"
	manifestSuffix = ".manifest.avro"
	indexSuffix    = ".index.json"
	parquetSuffix  = ".parquet"
	copySuffix     = ".copy" + parquetSuffix
	partSuffix     = ".part" + copySuffix
	deletesSuffix  = ".deletes" + parquetSuffix
)

// generatorVersion must be raised by any release that would generate files with another meaning.
const generatorVersion = 1

// digest returns 16 hex digits that differ for different values, which must hold no pointers.
func digest(values ...any) string {
	return fmt.Sprintf("%016x", xxh3.Hash(fmt.Appendln(nil, values...)))
}

// placeOf identifies the generator and the store's location, as generated files hold absolute paths and a local lake may be moved.
func placeOf(store storage.Store) string { return digest(generatorVersion, store.Locate(""))[:8] }

// withoutPlace returns a generation, or a base name that starts with one, from the count of purges on.
func withoutPlace(name string) string {
	_, rest, _ := strings.Cut(path.Base(name), "-")
	return rest
}

// isLocal reports whether a store is a folder of this machine.
func isLocal(store storage.Store) bool { return path.IsAbs(store.Locate("")) }

// URL returns the path by which engines know a name in a store. As in all of Iceberg, it is not percent-encoded.
func URL(store storage.Store, name string) string {
	if isLocal(store) { // a cluster would look for a bare path in its default filesystem
		return "file://" + store.Locate(name)
	}
	return store.Locate(name)
}

// NameOf is the inverse of URL. It refuses a URL that is outside the store, or that has an empty part, "." or "..".
func NameOf(store storage.Store, url string) (name string, ok bool) {
	name, ok = strings.CutPrefix(url, strings.TrimSuffix(URL(store, ""), "/")+"/")
	return name, ok && name != "." && fs.ValidPath(name)
}

// fieldOf returns a field of a generated file's name, counting from 0, or "".
func fieldOf(name string, i int) string {
	if fields := strings.Split(path.Base(name), "."); i < len(fields) {
		return fields[i]
	}
	return ""
}

// numberOf is fieldOf for a number. It returns -1 if there is none.
func numberOf(name string, i int) int64 {
	if n, isNumber := lake.ParseNumber(fieldOf(name, i)); isNumber {
		return n
	}
	return -1
}

// stemOf returns the random part of an object's name. For a derived file, it returns that of its data file's object.
func stemOf(name string) string {
	if strings.HasSuffix(name, copySuffix) || strings.HasSuffix(name, deletesSuffix) {
		return fieldOf(name, 1)
	}
	return fieldOf(name, 0)
}

// folder names, reads and writes the generated files of one table.
type folder struct {
	store              storage.Store
	table              string
	snapshots, derived string
	place              string
	generation         string // changes with the place and with each purge, since manifests hold values
}

func folderOf(store storage.Store, entry meta.Table) folder {
	place := placeOf(store)
	return folder{
		store, entry.ID, path.Join(lake.SnapshotsFolder, entry.ID), path.Join(lake.DerivedFolder, entry.StorageID),
		place, fmt.Sprintf("%s-%d", place, entry.Purges),
	}
}

func (f folder) url(name string) string { return URL(f.store, name) }

// newName returns an unused name for a metadata file, a manifest list or a manifest.
func (f folder) newName(version int64, suffix string) string {
	return fmt.Sprintf("%s/%s.%d.%.16s%s", f.snapshots, f.generation, version, lake.RandomID(), suffix)
}

// derivedName returns the name of a file that is made from a data file's object, and from another object, which may be the same.
func (f folder) derivedName(object, other, digest, suffix string) string {
	return fmt.Sprintf("%s/%s.%s.%s.%s%s", f.derived, f.place, stemOf(object), stemOf(other), digest, suffix)
}

func (f folder) exists(ctx context.Context, name string) bool {
	_, err := f.store.Stat(ctx, name)
	return err == nil
}

// read returns a manifest list or a manifest of the table.
func (f folder) read(ctx context.Context, url string) ([]byte, error) {
	return f.store.ReadFile(ctx, path.Join(f.snapshots, path.Base(url)), spec.MaxManifestBytes)
}

func (f folder) readList(ctx context.Context, url string) ([]spec.ManifestFile, error) {
	data, err := f.read(ctx, url)
	if err != nil {
		return nil, unreadable(url, err)
	}
	list, err := spec.ReadManifestList(data)
	return list, unreadable(url, err)
}

func (f folder) readManifest(ctx context.Context, listed *spec.ManifestFile) ([]spec.Entry, error) {
	data, err := f.read(ctx, listed.Path)
	if err != nil {
		return nil, unreadable(listed.Path, err)
	}
	entries, err := spec.ReadManifest(data, listed)
	return entries, unreadable(listed.Path, err)
}

// errUnreadable means that a generated file is missing or damaged.
var errUnreadable = errors.New("a generated file cannot be read")

func unreadable(url string, err error) error {
	if err == nil || storage.IsUnreachable(err) {
		return err
	}
	return lake.Errorf(errUnreadable, "%s cannot be read: %v; delete %s, which the catalog makes again", url, err, lake.SnapshotsFolder)
}

// confine keeps the folders of a local lake as private as the family's own, since they hold its values.
func (f folder) confine(l *lake.Lake, entry meta.Table) (err error) {
	dir := localfs.Lake(l.Dir)
	for _, name := range []string{f.snapshots, f.derived} {
		if dest := f.store.Locate(name); isLocal(f.store) && err == nil {
			if err = dir.MakeFolder(path.Dir(dest)); err == nil {
				err = dir.Confine(dest, lake.DataFolder, path.Join(lake.DataFolder, entry.StorageID))
			}
		}
	}
	return err
}

// put writes a file that appears whole, or replaces one. Its name is durable after sync.
func (f folder) put(ctx context.Context, name string, fill func(io.Writer) error) error {
	renamer, renames := storage.As[storage.Renamer](f.store)
	if !renames || !isLocal(f.store) {
		return storage.Put(ctx, f.store, name, storage.Replace, fill)
	}
	// Only in this mode does a local file get the lake's permissions.
	temporary := path.Join(path.Dir(name), lake.RandomID()+".partial")
	err := storage.Put(ctx, f.store, temporary, storage.Unique, fill)
	if err == nil {
		err = renamer.Rename(ctx, temporary, name)
	}
	if err != nil {
		_ = f.store.Delete(storage.CleanupContext(ctx), temporary)
	}
	return err
}

func (f folder) putBytes(ctx context.Context, name string, data []byte) error {
	return f.put(ctx, name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// index leads to a table's newest metadata file without a listing. It is the only generated file that is replaced. It stands among the
// derived files, so that the loss of either folder shows.
type index struct {
	State string `json:"state"` // the digest of what the newest file shows
	// Files are the names of the newest metadata files, oldest first.
	Files []string `json:"files"`
	// LeftOut is the versions that have a value which Iceberg cannot hold.
	LeftOut manifest.SpanSet `json:"left_out"`
	Marks   marks            `json:"marks"`
}

// keptMetadataFiles is how many metadata files stay. The catalog sends the metadata itself, so few engines read one, and only at once.
const keptMetadataFiles = 16

func (i index) current() string { return i.Files[len(i.Files)-1] }

func (f folder) indexName() string {
	return fmt.Sprintf("%s/%s.%s%s", f.derived, f.generation, f.table, indexSuffix)
}

// readLoaded returns the newest metadata in the store, or an empty value. It need not read that of known, which may be nil.
func (f folder) readLoaded(ctx context.Context, known *loaded) (*loaded, error) {
	const mostBytes = 1 << 30
	l := &loaded{metadata: new(spec.Metadata)}
	readJSON := func(name string, value any) error {
		data, err := f.store.ReadFile(ctx, name, mostBytes)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, value)
	}
	err := readJSON(f.indexName(), &l.index)
	switch {
	case err != nil:
	case len(l.index.Files) == 0 || slices.ContainsFunc(l.index.Files, func(name string) bool { return path.Dir(name) != f.snapshots }):
		err = errUnreadable
	case known != nil && known.metadata != nil && known.index.current() == l.index.current() && f.exists(ctx, l.index.current()):
		return known, nil
	default:
		err = readJSON(l.index.current(), l.metadata)
	}
	if storage.IsUnreachable(err) {
		return nil, err
	} else if err != nil {
		return new(loaded), nil //nolint:nilerr // everything is generated again
	}
	return l, nil
}

// save makes the files that some metadata names durable, and then stores it as the newest.
func (f folder) save(ctx context.Context, version int64, l *loaded) error {
	data, err := l.metadata.MarshalJSON()
	if err != nil {
		return err
	}
	files := append(slices.Clip(l.index.Files), f.newName(version, metadataSuffix))
	old := max(len(files)-keptMetadataFiles, 0)
	l.index.Files = files[old:]
	text, err := json.Marshal(l.index)
	if err == nil {
		err = f.putBytes(ctx, l.index.current(), data)
	}
	for _, folder := range []string{f.snapshots, f.derived} {
		if err == nil {
			err = localfs.IgnoreMissing(f.store.Sync(ctx, folder))
		}
	}
	if err == nil {
		err = f.putBytes(ctx, f.indexName(), text)
	}
	for i := 0; i < old && err == nil; i++ {
		_ = f.store.Delete(ctx, files[i]) // a sweep deletes it otherwise
	}
	return err
}
