package maintain

import (
	"context"
	"errors"
	"slices"
	"strings"

	"lakefs-mount/meta"
)

// nameOtherFolders comes once the purge has searched its own. The metadata cannot say where the same purge has been
// run, as telling it from another would take a digest of the purged values. So the user carries that along, as Searched.
func (p *purging) nameOtherFolders(ctx context.Context, inboxes []meta.Inbox, tables []string) error {
	l, searched := p.table.Lake, slices.Clone(p.options.Searched)
	if !l.HasManyFolders() {
		return nil
	}
	own, err := l.OwnInbox("")
	if len(p.left) == 0 && !p.options.DryRun {
		searched = append(searched, own.Folder)
	}
	flag := ""
	if slices.Sort(searched); len(searched) > 0 {
		flag = " with --searched " + strings.Join(slices.Compact(searched), ",")
	}
	for _, i := range inboxes {
		switch isGone := slices.Contains(p.options.Forget, i.Folder); {
		case i.Folder == own.Folder:
		case isGone && !p.options.DryRun:
			err = errors.Join(err, l.Update(ctx, func(tx *meta.Tx) error { return tx.DeleteInbox(i) }))
		case !isGone && slices.Contains(tables, i.Table) && !slices.Contains(searched, i.Folder):
			p.left.add("%s on %s, which has files in %s/write/; run the same purge there%s, or if that folder is gone, add --forget %s",
				i.Path, i.Host, p.table.Name, flag, i.Folder)
		}
	}
	for i := 0; i < len(tables) && !p.options.DryRun; i++ {
		err = errors.Join(err, l.NoteInputs(ctx, tables[i]))
	}
	return err
}
