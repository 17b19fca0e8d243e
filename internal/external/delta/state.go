package delta

import (
	"cmp"
	"context"
	"slices"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// state is the table at one version. It advances in place, so that a commit costs only what it changes.
type state struct {
	folder   foreign.Folder
	version  int64
	protocol *Protocol
	metadata *Metadata
	table    *table           // derived from protocol and metadata on first use
	files    map[string]*file // by path
}

func newState(folder foreign.Folder, version int64) *state {
	return &state{folder: folder, version: version, files: map[string]*file{}}
}

// apply applies an action other than a remove.
func (s *state) apply(a *Action) error {
	if a.Protocol != nil {
		s.protocol, s.table = a.Protocol, nil
	}
	if a.Metadata != nil {
		s.metadata, s.table = a.Metadata, nil
	}
	if a.Add == nil {
		return nil
	}
	f, err := newFile(s.folder, a.Add)
	if err == nil {
		s.files[f.path] = f
	}
	return err
}

func (s *state) checkComplete() error {
	if s.protocol == nil || s.metadata == nil {
		return corrupt("it lacks the table's protocol or metadata")
	}
	return nil
}

// commitEffect is what a commit has done to a state.
type commitEffect struct {
	removed, added, recorded []*file
	changes, rearranges      bool // whether any action has dataChange true, and whether any has it false
}

func (o *commitEffect) note(dataChange bool) {
	o.changes, o.rearranges = o.changes || dataChange, o.rearranges || !dataChange
}

// advance applies the next commit. After an error, the state must not be used.
func (s *state) advance(ctx context.Context) (o commitEffect, err error) {
	s.version++
	err = ReadCommit(ctx, s.folder, s.version, func(a *Action) error {
		if a.Remove != nil {
			return s.remove(a.Remove, &o)
		}
		if a.Add == nil && a.Change == nil {
			return s.apply(a)
		}
		list, add := &o.added, a.Add
		if add == nil {
			list, add = &o.recorded, a.Change
		}
		f, err := newFile(s.folder, add)
		*list = append(*list, f)
		return err
	})
	if err != nil {
		return o, err
	}
	// Adds come last, as the order of a commit's lines means nothing.
	for _, f := range o.added {
		if replaced := s.files[f.path]; replaced != nil {
			o.removed = append(o.removed, replaced)
		}
		s.files[f.path] = f
		o.note(f.DataChange)
	}
	// A file that the commit adds twice is in the table once.
	isSuperseded := map[*file]bool{}
	o.added = slices.DeleteFunc(o.added, func(f *file) bool {
		if s.files[f.path] != f {
			isSuperseded[f] = true
		}
		return isSuperseded[f]
	})
	o.removed = slices.DeleteFunc(o.removed, func(f *file) bool { return isSuperseded[f] })
	return o, s.folder.Fault(CommitName(s.version), s.checkComplete())
}

func (s *state) remove(r *Remove, o *commitEffect) error {
	name, err := nameOf(s.folder, r.Path)
	if f := s.files[s.folder.Path(name)]; err == nil && f != nil && f.DeletionVector.id() == r.DeletionVector.id() {
		delete(s.files, f.path)
		o.removed = append(o.removed, f)
		o.note(r.DataChange)
	}
	return err
}

// canReplay reports whether the log has every commit after one version, up to another.
func (l *listing) canReplay(from, to int64) bool {
	return from == to || from < to && l.commits.Covers(manifest.Span{First: from + 1, Last: to})
}

// replay returns the state at a version, starting from near or from a checkpoint, whichever is less work. near may be nil, and is advanced
// in place. An unreadable checkpoint may still be being written, so it is skipped if there is another start.
func (l *listing) replay(ctx context.Context, folder foreign.Folder, near *state, version int64) (s *state, err error) {
	const commitsPerCheckpoint = 50 // reading a checkpoint is about as much work as this many commits
	if near == nil && l.canReplay(-1, version) {
		near = newState(folder, -1)
	}
	var failure error
	for _, c := range l.checkpoints {
		if near != nil && (near.version >= c.version || near.version >= 0 && version-near.version <= commitsPerCheckpoint) {
			break
		}
		if !l.canReplay(c.version, version) {
			continue
		}
		if s, err = c.load(ctx, folder); err == nil {
			near = s
			break
		} else if storage.IsUnreachable(err) {
			return nil, err
		} else if failure == nil {
			failure = err
		}
	}
	if s = near; s == nil {
		return nil, failure
	}
	return s, s.advanceTo(ctx, version)
}

func (s *state) advanceTo(ctx context.Context, version int64) (err error) {
	const commitsAtOnce = 64
	for s.version < version && err == nil {
		names := make([]string, min(version-s.version, commitsAtOnce))
		for i := range names {
			names[i] = CommitName(s.version + 1 + int64(i))
		}
		err = s.folder.Preload(ctx, names)
		for i := 0; i < len(names) && err == nil; i++ {
			_, err = s.advance(ctx)
			err = cmp.Or(ctx.Err(), err)
		}
	}
	return err
}
