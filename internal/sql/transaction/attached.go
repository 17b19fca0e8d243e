package transaction

import (
	"cmp"
	"context"

	"lakefs-mount/internal/read"
)

// pinnedAttachments shows each attached table as the transaction first saw it.
type pinnedAttachments struct {
	source read.Attachments
	byID   map[string]pinned
}

type pinned struct {
	table *read.Table
	state read.Attached
}

func (a pinnedAttachments) Open(ctx context.Context, t *read.Table) (read.Attached, error) {
	if p, isPinned := a.byID[t.ID]; isPinned {
		return p.state, nil
	}
	state, err := a.source.Open(ctx, t)
	if err == nil {
		a.byID[t.ID] = pinned{t, state}
	}
	return state, err
}

func (a pinnedAttachments) Resolve(ctx context.Context, t *read.Table, segments []string) (*read.Node, error) {
	state, err := a.Open(ctx, t)
	if err != nil {
		return nil, err
	}
	return t.Resolve(state, segments)
}

// check fails if the source of a table has got a version since the transaction read it.
func (a pinnedAttachments) check(ctx context.Context) (err error) {
	for _, p := range a.byID {
		err = cmp.Or(err, p.check(ctx, a.source))
	}
	return err
}

func (p pinned) check(ctx context.Context, source read.Attachments) error {
	state, err := source.Open(ctx, p.table)
	if err != nil {
		return err
	}
	was, _, wasErr := p.state.Newest()
	now, _, err := state.Newest()
	if err = cmp.Or(wasErr, err); err == nil && now != was {
		return conflict("%s has changed, from v%d to v%d,", p.table.Name, was, now)
	}
	return err
}
