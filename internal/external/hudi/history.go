package hudi

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
)

// history is the table at one moment: its timeline, its instant index and its file groups. It implements tablelog.Log.
type history struct {
	*reader
	*config
	epoch     uint64
	timeline  *timeline
	entries   []indexEntry
	numbered  map[string]int
	versions  manifest.SpanSet
	commits   map[string]*commit // the completed writes of the active timeline
	groups    map[groupID]*fileGroup
	archived  map[string]archivedFacts // the archived commits since the oldest listed file
	evolution evolution

	archiveFiles []string                       // newest first
	archiveFault error                          // the error of listing the archive
	archive      base.Memo[string, completions] // by file
}

// fileGroup is the files of a file group, and the commits that wrote or replaced it.
type fileGroup struct {
	groupID
	found      []dataFile // the files that the listing found, sorted
	writes     []*write   // the writes of the active timeline's commits
	archived   []archivedWrite
	replacedBy []string
}

func (h *history) group(id groupID) *fileGroup {
	if h.groups[id] == nil {
		h.groups[id] = &fileGroup{groupID: id}
	}
	return h.groups[id]
}

// load reads the commits that an earlier history has not already read, and lists the table's files.
func (h *history) load(ctx context.Context, earlier *history) (err error) {
	h.numbered, h.commits, h.groups = liveWrites(h.entries), map[string]*commit{}, map[groupID]*fileGroup{}
	h.versions, h.archived = h.readableVersions(), map[string]archivedFacts{}
	instants := h.timeline.byCompletion()
	commits := make([]*commit, len(instants))
	err = h.folder.Each(len(instants), func(i int) (err error) {
		if earlier != nil {
			commits[i] = earlier.commits[instants[i].begun]
		}
		if commits[i] == nil || commits[i].instant != instants[i] {
			commits[i], err = h.readCommit(ctx, instants[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	for n, at := range instants {
		c := commits[n]
		h.commits[at.begun] = c
		for i := range c.writes {
			g := h.group(c.writes[i].group)
			g.writes = append(g.writes, &c.writes[i])
		}
		for _, id := range c.replaced {
			h.group(id).replacedBy = append(h.group(id).replacedBy, at.begun)
		}
	}
	list, err := h.folder.Tree(ctx)
	if err != nil {
		return err
	} else if err := h.loadFiles(ctx, list); err != nil {
		return err
	} else if err := h.loadEvolution(ctx, list); err != nil {
		return err
	}
	if earlier != nil && !maps.Equal(h.evolution.aliases, earlier.evolution.aliases) {
		h.epoch++ // results that were cached under the old aliases are no longer valid
	}
	return h.loadArchive(ctx)
}

func (h *history) loadFiles(ctx context.Context, list lister) error {
	var doubt error
	newest := h.writesAt(int64(len(h.entries) - 1))
	err := listFiles(ctx, h.folder, list, ".", func(f dataFile, isInPartition bool) {
		if isInPartition || h.groups[f.group] != nil {
			h.group(f.group).found = append(h.group(f.group).found, f)
		} else if newest.includes(f.begun) && !h.timeline.has(f.begun) {
			doubt = h.folder.Fault(path.Join(f.group.dir, partitionMetadataFile),
				errors.New("it is missing, so the files beside it may or may not belong to the table; restore it, or move them away"))
		}
	})
	for _, g := range h.groups {
		slices.SortFunc(g.found, dataFile.compare)
	}
	return errors.Join(err, doubt)
}

// readableVersions leaves out each version that has had a write rolled back, and each that archiving has reached. For the latter, the
// timeline no longer shows which files later writes have superseded.
func (h *history) readableVersions() (versions manifest.SpanSet) {
	newest := len(h.entries) - 1
	lost, numbers := make([]int, len(h.entries)), map[string]int{} // lost[n] is the entry that undoes the write of n
	for i := range h.entries {
		for _, begun := range h.entries[i].undone {
			lost[numbers[begun]] = i
		}
		if h.entries[i].isWrite() {
			numbers[h.entries[i].begun] = i
		}
	}
	lastArchived := -1
	for begun, number := range h.numbered {
		if !h.timeline.has(begun) {
			lastArchived = max(lastArchived, number)
		}
	}
	var spoiltUntil int
	var lastWrite string
	for i := range h.entries {
		e := &h.entries[i]
		if spoiltUntil = max(spoiltUntil, lost[i]); e.isWrite() && lost[i] == 0 {
			lastWrite = e.begun
		}
		isActive := h.timeline.has(lastWrite) && (i > lastArchived && lastWrite > h.timeline.lastArchived || h.timeline.savepoints[lastWrite])
		if i == newest || i >= spoiltUntil && (isActive || e.action == "create") {
			versions.Add(manifest.SpanOf(int64(i)))
		}
	}
	return versions
}

func (h *history) writesAt(version int64) writeSet {
	return writeSet{int(version), &h.entries[version], h.numbered}
}

func (h *history) Epoch() uint64              { return h.epoch }
func (h *history) Versions() manifest.SpanSet { return h.versions }

func (h *history) check(version int64) error {
	if !h.versions.Covers(manifest.SpanOf(version)) {
		return &tablelog.GoneError{Version: version, Reason: "its instant has been archived, or one that it holds has been rolled back"}
	}
	return nil
}

func (h *history) Commit(ctx context.Context, version int64) (tablelog.Commit, error) {
	if err := h.check(version); err != nil {
		return tablelog.Commit{}, err
	}
	e := &h.entries[version]
	micros, err := h.timeOf(ctx, e)
	made := tablelog.Commit{Time: micros, Operation: e.action, Instant: e.begun}
	if c := h.commits[e.begun]; c != nil {
		made.Operation = c.operation
	}
	return made, err
}

func (h *history) Version(ctx context.Context, version int64) (*tablelog.Version, error) {
	s, err := h.snapshot(version)
	if err != nil {
		return nil, err
	}
	files, err := s.filesOf(ctx, h.allGroups())
	if err != nil {
		return nil, err
	}
	return &tablelog.Version{Columns: s.Columns, Files: sortFiles(slices.Concat(files...))}, nil
}

func (h *history) allGroups() []groupID {
	return slices.SortedFunc(maps.Keys(h.groups), groupID.compare)
}
