package purge

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
)

// nameOtherFolders makes an obstacle of each other machine's lake folder that has files in a table's write/. It runs after
// the purge has searched its own folder.
//
// The metadata cannot record where the same purge has run, as telling it from another purge would take a digest of the
// purged values. So the user carries the ids of the searched folders along, in --searched. If a mount dies during a copy
// straight into an operation's folder, that file is recorded only by the folder's next mount or purge.
func (p *purger) nameOtherFolders(ctx context.Context, inboxes []meta.Inbox, tables []meta.Table) error {
	l, searched := p.table.Lake, slices.Clone(p.options.Searched)
	if !l.HasManyFolders() {
		return nil
	}
	own, err := l.OwnInbox("")
	if len(p.obstacles) == 0 && !p.options.DryRun {
		searched = append(searched, own.Folder)
	}
	flag := ""
	if slices.Sort(searched); len(searched) > 0 {
		flag = " with --searched " + strings.Join(slices.Compact(searched), ",")
	}
	for _, i := range inboxes {
		at := slices.IndexFunc(tables, func(t meta.Table) bool { return t.ID == i.Table })
		switch isGone := slices.Contains(p.options.Forget, i.Folder); {
		case i.Folder == own.Folder:
		case isGone && !p.options.DryRun:
			err = errors.Join(err, l.Update(ctx, func(tx *meta.Tx) error { return tx.DeleteInbox(i) }))
		case !isGone && at >= 0 && !slices.Contains(searched, i.Folder):
			p.obstacles.add("%s on %s, which has files in %s/write/; run the same purge there%s, or if that folder is gone, add --forget %s",
				i.Path, i.Host, tables[at].Name, flag, i.Folder)
		}
	}
	for i := 0; i < len(tables) && !p.options.DryRun; i++ {
		err = errors.Join(err, l.NoteInputs(ctx, tables[i].ID))
	}
	return err
}

// searchLogs makes an obstacle of each mount's log that has a term. The logs are the user's, and may have other programs'
// lines, so they are not changed.
func (p *purger) searchLogs() {
	l, left := p.table.Lake, &p.obstacles
	for _, path := range l.NotedLogs() {
		if path == localfs.RealPath(filepath.Join(l.Dir, lake.LogFile)) {
			continue
		}
		if quotes, err := logHas(path, p.terms); quotes {
			left.add("%s, a mount's log, which quotes a purged value; empty or remove it, and its rotated copies", path)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			left.add("%s, a mount's log, which cannot be searched (%v); remove it, or purge as a user who may read it", path, err)
		}
	}
}

func logHas(path string, terms *terms) (bool, error) {
	log, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a pipe
	if err != nil {
		return false, err
	}
	defer func() { _ = log.Close() }()
	info, err := log.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false, err
	}
	return terms.areInStream(io.LimitReader(log, info.Size()))
}
