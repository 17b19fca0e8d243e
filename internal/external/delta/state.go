package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// state is the table at one version. It advances in place, so that a commit costs only what it changes.
type state struct {
	folder   tablefolder.Folder
	version  int64
	protocol *Protocol
	metadata *Metadata
	table    *table           // derived from protocol and metadata on first use
	files    map[string]*file // by path
}

func newState(folder tablefolder.Folder, version int64) *state {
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
	removed, added, changeData []*file
	changes, rearranges        bool // whether any action has dataChange true, and whether any has it false
}

func (effect *commitEffect) note(dataChange bool) {
	effect.changes, effect.rearranges = effect.changes || dataChange, effect.rearranges || !dataChange
}

// advance applies the next commit. After an error, the state must not be used.
func (s *state) advance(ctx context.Context) (effect commitEffect, err error) {
	s.version++
	err = ReadCommit(ctx, s.folder, s.version, func(a *Action) error {
		list := &effect.added
		switch {
		case a.Remove != nil:
			return s.remove(a.Remove, &effect)
		case a.Add == nil && a.Change == nil:
			return s.apply(a)
		case a.Add == nil:
			list = &effect.changeData
		}
		f, err := newFile(s.folder, cmp.Or(a.Add, a.Change))
		*list = append(*list, f)
		return err
	})
	if err != nil {
		return effect, err
	}
	// Adds come last, as the order of a commit's lines means nothing.
	for _, f := range effect.added {
		if replaced := s.files[f.path]; replaced != nil {
			effect.removed = append(effect.removed, replaced)
		}
		s.files[f.path] = f
		effect.note(f.DataChange)
	}
	// A file that the commit adds twice is in the table once.
	isSuperseded := map[*file]bool{}
	effect.added = slices.DeleteFunc(effect.added, func(f *file) bool {
		if s.files[f.path] != f {
			isSuperseded[f] = true
		}
		return isSuperseded[f]
	})
	effect.removed = slices.DeleteFunc(effect.removed, func(f *file) bool { return isSuperseded[f] })
	return effect, s.folder.Fault(CommitName(s.version), s.checkComplete())
}

func (s *state) remove(r *Remove, effect *commitEffect) error {
	name, err := nameOf(s.folder, r.Path)
	if f := s.files[s.folder.Path(name)]; err == nil && f != nil && f.DeletionVector.id() == r.DeletionVector.id() {
		delete(s.files, f.path)
		effect.removed = append(effect.removed, f)
		effect.note(r.DataChange)
	}
	return err
}

// canReplay reports whether the log has every commit after one version, up to another.
func (l *listing) canReplay(from, to int64) bool {
	return from == to || from < to && l.commits.Covers(manifest.Span{First: from + 1, Last: to})
}

// replay returns the state at a version, starting from near or from a checkpoint, whichever is less work. near may be nil, and is advanced
// in place. An unreadable checkpoint may still be being written, so it is skipped if there is another start.
func (l *listing) replay(ctx context.Context, folder tablefolder.Folder, near *state, version int64) (*state, error) {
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
		s, err := c.load(ctx, folder)
		if err == nil {
			return s, s.advanceTo(ctx, version)
		} else if storage.IsUnreachable(err) {
			return nil, err
		}
		failure = cmp.Or(failure, err)
	}
	if near == nil {
		return nil, failure
	}
	return near, near.advanceTo(ctx, version)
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

// readerFeatures are the supported reader features.
var readerFeatures = []string{
	"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint", "vacuumProtocolCheck",
	"variantType", "variantType-preview", "variantShredding", "variantShredding-preview",
}

// table is a parsed protocol and metadata. It is immutable.
type table struct {
	tablelog.Columns
	folder     tablefolder.Folder
	partitions []string // the physical names of the partition columns
	hasFeed    bool
}

// tableOf returns the state's table, or an error if it needs an unsupported feature.
func (s *state) tableOf() (*table, error) {
	if s.table != nil && len(s.table.Schema.Fields) > 0 {
		return s.table, nil
	}
	t, err := newTable(s.protocol, s.metadata)
	if err == nil && len(t.Schema.Fields) == 0 && len(s.files) > 0 {
		err = errors.New("it is empty")
	}
	if feature, isUnsupported := errors.AsType[tablelog.FeatureError](err); isUnsupported {
		return nil, tablelog.Unsupported(s.folder, fmt.Sprintf("%s at v%d", feature, s.version))
	} else if err != nil {
		return nil, s.folder.Fault(LogDir, corrupt("the schema of v%d: %w", s.version, err))
	}
	t.folder, s.table = s.folder, t
	return t, nil
}

func newTable(p *Protocol, m *Metadata) (t *table, err error) {
	const newestReader = 3
	if p.MinReaderVersion < 1 || p.MinReaderVersion > newestReader {
		return nil, tablelog.FeatureError(fmt.Sprintf("Delta's reader version %d", p.MinReaderVersion))
	}
	if unknown := slices.DeleteFunc(slices.Clone(p.ReaderFeatures), func(f string) bool { return slices.Contains(readerFeatures, f) }); len(unknown) > 0 {
		return nil, tablelog.FeatureError(fmt.Sprintf("the Delta feature %.200q", strings.Join(unknown, ", ")))
	}
	if provider := m.Format.Provider; provider != "" && !strings.EqualFold(provider, "parquet") {
		return nil, tablelog.FeatureError(fmt.Sprintf("data files in the format %.80q", provider))
	}
	mapping := strings.ToLower(m.Configuration["delta.columnMapping.mode"])
	switch {
	case mapping == "" || mapping == "none" || p.MinReaderVersion != 2 && !slices.Contains(p.ReaderFeatures, "columnMapping"):
		mapping = ""
	case mapping != mappingByName && mapping != mappingByID:
		return nil, tablelog.FeatureError(fmt.Sprintf("the columnMapping mode %.80q", mapping))
	}
	t = &table{hasFeed: strings.EqualFold(m.Configuration["delta.enableChangeDataFeed"], "true")}
	if m.SchemaString == "" { // a pipeline may make its table before it knows the columns
		return t, nil
	}
	if t.Columns, err = parseSchema(m.SchemaString, mapping); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(m.Configuration)) {
		if name, is := strings.CutPrefix(key, "delta.constraints."); is {
			t.Rules = append(t.Rules, fmt.Sprintf("the constraint %.80q", name))
		}
	}
	for _, name := range m.PartitionColumns {
		column := t.Schema.Find(name)
		if column < 0 {
			return nil, fmt.Errorf("it lacks the partition column %.80q", name)
		}
		f := &t.Schema.Fields[column]
		delete(t.Naming.Defaults, f.ID) // a null partition value does not get the default
		t.PartitionBy, t.partitions = append(t.PartitionBy, f.Name), append(t.partitions, t.Naming.Of(f).Name)
	}
	return t, nil
}
