package purge

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// locationEraser erases a job's rows from the files that engines have written for a table, and have not committed.
//
// An engine has recorded each file's size and rows, so a file cannot lose just the matching rows. It is deleted, and the
// engine's commit then fails. The other files of a running write stay, as a streaming job may have no other copy of their rows.
type locationEraser struct {
	member *member
	store  storage.Store
	// isUnowned means that no table has the location's id. A file there that cannot be searched is then taken for another table's.
	isUnowned bool

	spared  map[string]bool // the data files that stay, by their base names
	erased  []storage.Entry
	hasRows bool // some erased file has matching rows
}

// eraseLocations searches the locations of a family's tables, and those of creates that have not been committed.
func (f *family) eraseLocations(ctx context.Context) {
	l := f.txn.Table.Lake
	ids, err := inventory.Locations(ctx, l.Store)
	var tables []meta.Table
	if err == nil && len(ids) > 0 { // after the listing, so that a create that commits meanwhile is known
		tables, err = meta.Query(ctx, l, (*meta.Tx).AllTables)
	}
	for i := 0; i < len(ids) && err == nil; i++ {
		at := slices.IndexFunc(f.members, func(m *member) bool { return m.Entry.ID == ids[i] })
		if at >= 0 || !slices.ContainsFunc(tables, func(t meta.Table) bool { return t.ID == ids[i] }) {
			e := locationEraser{member: f.members[max(at, 0)], store: l.Store, isUnowned: at < 0, spared: map[string]bool{}}
			err = e.erase(ctx, ids[i])
		}
	}
	if err != nil {
		f.purger.obstacles.add("the files that engines have not committed, which could not be searched: %v", err)
	}
}

func (e *locationEraser) erase(ctx context.Context, table string) error {
	location, err := inventory.ListLocation(ctx, e.store, table)
	if err != nil {
		return err
	}
	for _, upload := range location.Uploads {
		e.leave(upload, errors.New("its upload is not finished"))
	}
	var rowless, others []storage.Entry
	for _, file := range location.Files {
		if path.Ext(file.Name) != ".parquet" || file.IsLink {
			others = append(others, file)
			continue
		}
		switch count, err := e.search(ctx, file); {
		case count > 0:
			e.erased, e.hasRows = append(e.erased, file), true
			e.member.job.purger.options.Noticef("%s is removed, as it has %s; if an engine has yet to commit it, run that write again",
				e.store.Locate(file.Name), english.Plural(count, "matching row", ""))
		case errors.Is(err, errNoRows):
			rowless = append(rowless, file)
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			e.leave(file, err)
			fallthrough
		default:
			e.spared[path.Base(file.Name)] = true
		}
	}
	if e.isUnowned && !e.hasRows || e.member.job.purger.options.DryRun {
		return ctx.Err()
	}
	for _, file := range rowless { // position deletes name data files, whose paths may hold partition values
		if e.spared[path.Base(file.Name)] = !e.hasRows; e.hasRows {
			e.erased = append(e.erased, file)
		}
	}
	for _, file := range others {
		if stays, err := e.describesOnlySpared(ctx, file); err != nil {
			return err
		} else if !stays {
			e.erased = append(e.erased, file)
		}
	}
	return location.Delete(ctx, e.erased, inventory.NoGrace)
}

func (e *locationEraser) leave(file storage.Entry, cause error) {
	if reason, _, _ := strings.Cut(cause.Error(), "\n"); !e.isUnowned {
		e.member.job.purger.obstacles.add("%s, which an engine has not committed, and which cannot be searched (%s); let that write finish, or vacuum with --grace 0s",
			e.store.Locate(file.Name), reason)
	}
}

// positionDeletes are the columns of a position delete file, for which search returns errNoRows.
var (
	positionDeletes = []string{"file_path", "pos"}
	errNoRows       = errors.New("it has no rows of a table")
)

// search counts the matching rows of a data file or of an equality delete file. It tries the names of its columns, which may be of a schema
// that is not committed either, and then their field ids, which outlast a rename.
func (e *locationEraser) search(ctx context.Context, file storage.Entry) (int, error) {
	object, err := e.store.OpenVersion(ctx, file.Name, file.Info)
	if err != nil {
		return 0, err
	}
	defer func() { _ = object.Close() }()
	reader, err := e.member.newInputReader(ctx)
	if err != nil {
		return 0, err
	}
	defer reader.close(ctx)
	content := io.NewSectionReader(object, 0, object.Size())
	count, err := countMatching(ctx, func() (*inputRows, error) {
		return reader.read(ctx, input.Input{Path: path.Base(file.Name), Reader: content})
	})
	if count > 0 || errors.Is(err, errNoRows) || e.isUnowned {
		return count, err
	}
	count, errByID := countMatching(ctx, func() (*inputRows, error) {
		opened, _, err := parquetio.OpenExternal(content, content.Size())
		if err != nil {
			return nil, err
		}
		return reader.readByID(ctx, input.Object{Store: e.store, Name: file.Name}, opened.Schema())
	})
	if errByID != nil && !storage.IsUnreachable(errByID) {
		return 0, err
	}
	return count, errByID
}

func countMatching(ctx context.Context, read func() (*inputRows, error)) (int, error) {
	rows, err := read()
	if err != nil {
		return 0, err
	} else if len(rows.others) > 0 && slices.EqualFunc(rows.columns(), positionDeletes, func(f schema.Field, _ string) bool { return slices.Contains(positionDeletes, f.Name) }) {
		return 0, errNoRows
	}
	matching, err := rows.matching(ctx)
	if key := rows.job.key; err != nil && len(key) > 0 && len(rows.columns()) == len(key) { // equality deletes have no other column
		matching, err = rows.havingKeys(ctx)
	}
	if err != nil {
		return 0, err
	}
	return int(matching.GetCardinality()), nil
}

// describesOnlySpared reports whether a file is a manifest of files that all stay. Any other may have the bounds of purged rows.
// An engine writes its manifest list and its statistics again for each attempt to commit.
func (e *locationEraser) describesOnlySpared(ctx context.Context, file storage.Entry) (bool, error) {
	if path.Ext(file.Name) != ".avro" || file.IsLink || file.Size > spec.MaxManifestBytes || len(e.spared) == 0 {
		return false, nil
	}
	data, err := e.store.ReadFile(ctx, file.Name, spec.MaxManifestBytes)
	if err != nil {
		return false, localfs.IgnoreMissing(err)
	}
	isOther := func(entry spec.Entry) bool { return !e.spared[path.Base(entry.File.Path)] }
	return slices.ContainsFunc([]spec.Content{spec.Data, spec.Deletes}, func(content spec.Content) bool {
		entries, err := spec.ReadManifest(data, &spec.ManifestFile{Content: content})
		return err == nil && !slices.ContainsFunc(entries, isOther)
	}), nil
}
