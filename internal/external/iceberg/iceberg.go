// Package iceberg reads Apache Iceberg tables of format versions 1 to 3 whose files are Parquet. It needs no catalog. Package spec has
// the file formats, and package mirror goes the other way: it shows a native table as an Iceberg table.
//
// Iceberg has snapshots, not version numbers. The instant index numbers each state of the main branch when it is first seen, so a number
// never comes to mean other rows. A state is a snapshot in one schema.
//
// The delete files that apply to a data file are described as its deletion vector, which is worked out when it is first read.
package iceberg

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
)

// MetadataDir is the folder whose presence makes its parent an Iceberg table.
const MetadataDir = "metadata"

type reader struct {
	folder tablefolder.Folder
	tablelog.Options
	heads     base.Memo[string, head]
	positions base.Memo[string, deletedPositions]
	keys      base.Memo[string, packedKeys]
	vectors   base.Memo[string, vector]
	recent    recentSnapshots

	mutex  sync.Mutex
	last   *history
	chosen *choice // the metadata of last
	told   string  // the last doubt that the user has been told of
}

// NewReader returns a reader of the table in a folder. If options has a MetadataFile, the table stays as that file describes it.
func NewReader(folder tablefolder.Folder, options tablelog.Options) tablelog.Reader {
	return &reader{folder: folder, Options: options}
}

func (r *reader) Log(ctx context.Context) (tablelog.Log, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err := r.refresh(ctx); err != nil {
		return nil, err
	}
	if notice := base.NotifierOf(ctx); notice != nil && r.chosen.doubt != r.told {
		if r.told = r.chosen.doubt; r.told != "" {
			notice(r.told)
		}
	}
	return r.last, nil
}

// refresh reads the metadata again if it may have changed, and numbers its new states.
func (r *reader) refresh(ctx context.Context) error {
	if r.chosen != nil {
		if isSame, err := r.holds(ctx, r.chosen); isSame || err != nil {
			return err
		}
	}
	h := &history{reader: r}
	var chosen *choice
	var fault error
	// The metadata is read after the index, or a snapshot that another process has just numbered would seem to have been rolled back.
	_, err := r.InstantIndex.Extend(ctx, func(known []string) (more []string) {
		if chosen, fault = r.choose(ctx); fault == nil {
			h.entries, fault = parseEntries(known)
		}
		if fault != nil {
			return nil
		}
		h.metadataFile, h.entries = chosen.metadataFile, extendIndex(h.entries, chosen.metadataFile)
		for _, e := range h.entries[len(known):] {
			more = append(more, e.String())
		}
		return more
	})
	if err = cmp.Or(fault, err); err != nil {
		return err
	}
	if last := r.last; last == nil || !h.continues(last) || h.digest != last.digest || len(h.entries) != len(last.entries) {
		if err := h.prepare(last); err != nil {
			return err
		}
		r.last = h
	}
	r.chosen, chosen.metadataFile = chosen, r.last.metadataFile // one copy is enough
	return nil
}

// history implements tablelog.Log. It is immutable once it has been prepared.
type history struct {
	*reader
	*metadataFile
	entries []indexEntry

	epoch       uint64
	versions    manifest.SpanSet
	firstOf     map[int64]int // the first version of each numbered snapshot
	nameMapping []mappedField
	definitions sync.Map // of *definition, by schema id
}

// continues reports whether the versions of an earlier history are described as before.
func (h *history) continues(last *history) bool {
	return h.TableUUID == last.TableUUID && h.Location == last.Location && h.DefaultSpecID == last.DefaultSpecID &&
		h.Properties[nameMappingProperty] == last.Properties[nameMappingProperty] &&
		len(h.entries) >= len(last.entries) && slices.Equal(h.entries[:len(last.entries)], last.entries)
}

func (h *history) prepare(last *history) (err error) {
	if last != nil {
		if h.epoch = last.epoch; !h.continues(last) {
			h.epoch++
			h.folder.Forget()
		}
	}
	h.firstOf = make(map[int64]int, len(h.entries))
	for version, e := range h.entries {
		if _, has := h.firstOf[e.snapshot]; !has {
			h.firstOf[e.snapshot] = version
		}
		if e.table == h.tableID() && h.Schema(e.schema) != nil && (e.snapshot == spec.NoSnapshot || h.snapshots[e.snapshot] != nil) {
			h.versions.Add(manifest.SpanOf(int64(version)))
		}
	}
	h.nameMapping, err = parseNameMapping(h.Properties[nameMappingProperty])
	return h.folder.Fault(h.name, err)
}

func (h *history) Epoch() uint64 { return h.epoch }

func (h *history) Versions() manifest.SpanSet { return h.versions }

func (h *history) Commit(_ context.Context, version int64) (tablelog.Commit, error) {
	e := &h.entries[version]
	c := tablelog.Commit{Time: e.time, Operation: e.operation}
	if e.snapshot != spec.NoSnapshot {
		c.Instant = strconv.FormatInt(e.snapshot, 10)
	}
	return c, nil
}

// explain gives the error of a metadata file, a manifest or a schema its final form.
func explain(folder tablefolder.Folder, name string, err error) error {
	if feature, is := errors.AsType[tablelog.FeatureError](err); is {
		return tablelog.Unsupported(folder, string(feature))
	}
	return folder.Fault(name, err)
}
