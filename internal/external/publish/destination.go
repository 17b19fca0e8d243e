package publish

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"math"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/export"
	"lakefs-mount/internal/storage/localfs"
)

// destination is the Delta table's folder during one export.
type destination struct {
	progress    func(done, total int64) // in files; may be nil
	notice      func(format string, args ...any)
	name        string // as the user gave it
	folder      tablefolder.Folder
	batch       export.Batch // the new data files
	isCommitted bool         // true also if the commit is in doubt

	log         []storage.Entry // the files of the log at the start
	pendingName string          // the name of this export's pending list, if it has one
}

// refuse returns the error for a folder that cannot be published to.
func (d *destination) refuse(format string, args ...any) error {
	return lake.Errorf(lake.ErrExists, "%s %s, or export to another folder", d.name, fmt.Sprintf(format, args...))
}

// open refuses a folder in any lake, or in the source of one of this lake's tables. It locks the folder, if its backend has locks.
// Otherwise only the log stops the second of two concurrent exports.
func (d *destination) open(ctx context.Context, tree *read.Tree) (err error) {
	if d.folder, err = tablefolder.At(d.name, tree.CacheFiles.Load); err != nil {
		return err
	}
	for dir := localfs.RealPath(d.name); !d.folder.IsRemote() && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if lake.IsLake(dir) {
			return fmt.Errorf("%s is in the lake %s; export to a folder outside it", d.name, dir)
		}
	}
	if err := tree.CheckDestination(ctx, d.name); err != nil {
		return err
	}
	if !d.folder.IsRemote() {
		d.folder = tablefolder.Local(localfs.RealPath(d.folder.String()))
	}
	isFile, err := storage.IsFile(ctx, d.folder.Store(), "")
	if err != nil {
		return err
	} else if isFile {
		return d.refuse("is not a folder; remove it")
	}
	if d.batch, err = export.NewBatch(ctx, d.folder.Store(), func() { d.notice("waiting for another export to %s", d.name) }); err != nil {
		return fmt.Errorf("cannot write to %s: %w", d.name, err)
	}
	return nil
}

// walk visits the folder's entries in order of name. In place of a partition's folder, it visits the entries inside.
func (d *destination) walk(ctx context.Context, visit func(name string, e storage.Entry) error) error {
	list, err := d.folder.Tree(ctx)
	if err != nil {
		return err
	}
	return walkPartitions(list, ".", visit)
}

func walkPartitions(list func(string) ([]storage.Entry, error), dir string, visit func(string, storage.Entry) error) error {
	entries, err := list(dir)
	slices.SortFunc(entries, func(a, b storage.Entry) int { return strings.Compare(a.Name, b.Name) })
	for i := 0; i < len(entries) && err == nil; i++ {
		if e := entries[i]; e.IsFolder && strings.ContainsAny(e.Name, "=~") {
			err = walkPartitions(list, path.Join(dir, e.Name), visit)
		} else {
			err = visit(path.Join(dir, e.Name), e)
		}
	}
	return err
}

// removeData deletes data files, and the unfinished uploads that a killed export has left under their names.
func (d *destination) removeData(ctx context.Context, names []string) error {
	if uploader, ok := storage.As[storage.Uploader](d.folder.Store()); ok && len(names) > 0 {
		sorted := slices.Sorted(slices.Values(names))
		uploader.AbortUploads(ctx, func(name string) bool {
			_, found := slices.BinarySearch(sorted, name)
			return found
		})
	}
	return d.batch.Remove(ctx, names)
}

// close removes the new files, unless they were committed.
func (d *destination) close(ctx context.Context) {
	defer d.batch.Close()
	if d.isCommitted {
		return
	}
	if err := d.batch.Undo(ctx); err != nil {
		d.notice("%v; they are never used, and the next export or a Delta engine's VACUUM frees them", err)
	}
}

// pendingPrefix starts the name of a pending list, which is a file in the log's folder that readers ignore.
const pendingPrefix = ".pending-"

// pendingList names the data files that an export adds for a version, so that a later export can remove them if this one is killed.
type pendingList struct {
	Version int64    `json:"version"`
	Files   []string `json:"files"`
}

// writePendingList writes the pending list, before the files that it names.
func (d *destination) writePendingList(ctx context.Context, list pendingList) error {
	d.pendingName = path.Join(delta.LogDir, pendingPrefix+rand.Text())
	return d.batch.Add(ctx, export.NewFile{Name: d.pendingName, Fill: func(w io.Writer) error { return json.MarshalWrite(w, list) }})
}

// removeLeftovers removes this export's pending list, and the files that killed exports have left. version is the Delta table's newest.
func (d *destination) removeLeftovers(ctx context.Context, version int64) (err error) {
	if d.pendingName != "" {
		err = d.batch.Remove(ctx, []string{d.pendingName})
	}
	for i := 0; i < len(d.log) && err == nil; i++ {
		if strings.HasPrefix(d.log[i].Name, pendingPrefix) {
			err = d.freePending(ctx, path.Join(delta.LogDir, d.log[i].Name), version)
		}
	}
	return err
}

// freePending removes the files of a pending list that its version's commit does not name. That is safe even if the list's export is still
// running, as it can no longer commit once another commit has taken the version.
func (d *destination) freePending(ctx context.Context, name string, newest int64) error {
	var list pendingList
	text, err := d.folder.Read(ctx, name, math.MaxInt32)
	if err == nil {
		err = json.Unmarshal(text, &list)
	}
	if tablefolder.IsMissing(err) || err == nil && list.Version > newest {
		return nil
	} else if err != nil {
		return err
	}
	isCommitted := map[string]bool{}
	err = delta.ReadCommit(ctx, d.folder, list.Version, func(a *delta.Action) error {
		if a.Add != nil {
			added, _ := url.PathUnescape(a.Add.Path) // the path of every file that an export wrote is valid
			isCommitted[added] = true
		}
		return nil
	})
	unused := slices.DeleteFunc(list.Files, func(file string) bool {
		return isCommitted[file] || !filepath.IsLocal(file) || contentID(path.Base(file)) == ""
	})
	if tablefolder.IsMissing(err) { // the log has been cleaned, and the files may be in use
		unused, err = nil, nil
	}
	if err == nil {
		err = d.removeData(ctx, unused)
	}
	if err != nil {
		return err
	}
	return d.batch.Remove(ctx, []string{name})
}
