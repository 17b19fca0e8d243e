package publish

import (
	"context"
	"crypto/rand"
	"io"
	"math"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/storage/export"
)

// pendingPrefix starts the name of a pending list, which is a file in the log's folder that readers ignore.
const pendingPrefix = ".pending-"

// pendingList names the data files that an export adds for a version, so that a later export can remove them if this one is killed.
type pendingList struct {
	Version int64    `json:"version"`
	Files   []string `json:"files"`
}

// writePendingList writes the pending list, before the files that it names.
func (d *destination) writePendingList(ctx context.Context, list pendingList) error {
	d.announced = path.Join(delta.LogDir, pendingPrefix+rand.Text())
	return d.batch.Add(ctx, export.NewFile{Name: d.announced, Fill: func(w io.Writer) error { return json.MarshalWrite(w, list) }})
}

// removeLeftovers removes this export's pending list, and the files that killed exports have left. version is the Delta table's newest.
func (d *destination) removeLeftovers(ctx context.Context, version int64) (err error) {
	if d.announced != "" {
		err = d.batch.Remove(ctx, []string{d.announced})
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
	if foreign.IsMissing(err) || err == nil && list.Version > newest {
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
	if foreign.IsMissing(err) { // the log has been cleaned, and the files may be in use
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
