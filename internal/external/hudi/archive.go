package hudi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/storage"
)

// archivedWrite records that an archived commit wrote a file.
type archivedWrite struct {
	begun string
	file  uint64 // the hash of the file's path
}

func (g groupID) hash() uint64 { return xxh3.HashString(path.Join(g.dir, g.id)) }

// findLastArchived sets the timeline's lastArchived. Once a savepoint is deleted, only the archive shows that writes after the savepointed
// write have left the timeline.
func (h *history) findLastArchived(ctx context.Context) error {
	// The newest file may hold only writes that savepoints had kept back, so one more is read.
	wanted := 2
	return h.eachSummary(ctx, filesSince(h.archiveFiles, h.timeline.start()), func(_ string, s summary, damage error) bool {
		for _, c := range s {
			if !h.timeline.has(c.Begun) {
				h.timeline.lastArchived = max(h.timeline.lastArchived, c.Begun)
			}
		}
		if len(s) > 0 || damage != nil {
			wanted--
		}
		return wanted > 0
	})
}

// loadArchive finds out which listed files the archived commits wrote, and which groups they replaced. A listing cannot tell, as it also
// has files that failed tasks left, and replaced groups that a savepoint kept from being cleaned. Hudi's own queries do not read the
// archive, so in these cases they can show duplicate or replaced rows, or miss rows.
func (h *history) loadArchive(ctx context.Context) error {
	start := max(h.entries[len(h.entries)-1].floor, h.timeline.start())
	since, groups := start, make(map[uint64]*fileGroup, len(h.groups))
	for _, g := range h.groups {
		if groups[g.hash()] = g; len(g.found) > 0 {
			since = min(since, g.found[0].begun)
		}
	}
	for begun := range h.timeline.writes {
		since = min(since, begun)
	}
	if since == start {
		return nil
	}
	damage := cmp.Or(h.noteArchive(ctx, filesSince(h.archiveFiles, since), since, groups), h.archiveFault)
	// An upgrade to table version 8 copies the old archive in a form that has no schema, and leaves the original.
	if h.slicesByCompletion && h.opaqueCommit() != nil && !storage.IsUnreachable(damage) {
		files, err := h.oldArchiveFiles(ctx)
		if err == nil {
			err = h.noteArchive(ctx, files, since, groups)
		}
		if damage == nil || storage.IsUnreachable(err) {
			damage = err
		}
	}
	if storage.IsUnreachable(damage) || ctx.Err() != nil || h.mayHaveDeadFiles(start) {
		return cmp.Or(ctx.Err(), damage, h.opaqueCommit())
	}
	return nil
}

// noteArchive records the commits from since on that some archive files have. It goes on after a
// damaged file, and returns the first damage.
func (h *history) noteArchive(ctx context.Context, files []string, since string, groups map[uint64]*fileGroup) (damage error) {
	err := h.eachSummary(ctx, files, func(name string, s summary, fault error) bool {
		damage = cmp.Or(damage, fault)
		for i := range s {
			if s[i].Begun >= since {
				h.noteArchived(&s[i], name, groups)
			}
		}
		return true
	})
	return cmp.Or(err, damage)
}

// opaqueCommit returns an error for the first archived commit whose metadata could not be decoded, if there is one.
func (h *history) opaqueCommit() error {
	var first string
	for begun, facts := range h.archived {
		if facts.opaqueIn != "" && (first == "" || begun < first) {
			first = begun
		}
	}
	if first == "" {
		return nil
	}
	return h.folder.Fault(h.archived[first].opaqueIn, fmt.Errorf("the metadata of instant %s is corrupt", first))
}

// mayHaveDeadFiles looks for signs that the listing has files which only the archive can rule out: archiving has passed over a savepoint,
// or a task of an unknown write was tried twice. Without such a sign, a damaged archive is no reason to refuse a table.
func (h *history) mayHaveDeadFiles(start string) bool {
	saved := slices.AppendSeq(slices.Collect(maps.Keys(h.timeline.savepoints)), maps.Keys(h.timeline.writes))
	if len(saved) > 0 && slices.Min(saved) < start {
		return true
	}
	tokens := map[[2]string]string{} // by write and task
	for _, g := range h.groups {
		for _, f := range g.found {
			// Before table version 8, a log file is not named for its write.
			if f.begun >= start || h.archived[f.begun].namesFiles || f.isLog && !h.slicesByCompletion {
				continue
			}
			task, _, _ := strings.Cut(f.token, "-")
			if other, has := tokens[[2]string{f.begun, task}]; has && other != f.token {
				return true
			}
			tokens[[2]string{f.begun, task}] = f.token
		}
	}
	return false
}

// eachSummary visits the summaries of some archive files in order, damaged or not, until visit returns false.
// It fails only if a server does, or the context ends.
func (h *history) eachSummary(ctx context.Context, files []string, visit func(name string, s summary, damage error) bool) error {
	for some := range slices.Chunk(files, h.folder.AtOnce()) {
		summaries, faults := make([]summary, len(some)), make([]error, len(some))
		_ = h.folder.Each(len(some), func(i int) error {
			summaries[i], faults[i] = h.summaryOf(ctx, some[i])
			return nil
		})
		for i, name := range some {
			if storage.IsUnreachable(faults[i]) || ctx.Err() != nil {
				return cmp.Or(faults[i], ctx.Err())
			} else if !visit(name, summaries[i], faults[i]) {
				return nil
			}
		}
	}
	return nil
}

func (h *history) noteArchived(c *archivedCommit, file string, groups map[uint64]*fileGroup) {
	if h.timeline.has(c.Begun) || h.archived[c.Begun].namesFiles { // it is still in the timeline, or has been archived twice
		return
	} else if c.IsOpaque {
		h.archived[c.Begun] = archivedFacts{opaqueIn: file}
		return
	}
	h.archived[c.Begun] = archivedFacts{namesFiles: len(c.Files) > 0, schemaID: c.SchemaID}
	for _, f := range c.Files {
		if g := groups[f.Group]; g != nil && len(g.found) > 0 && c.Begun >= g.found[0].begun {
			g.archived = append(g.archived, archivedWrite{c.Begun, f.File})
		}
	}
	for _, id := range c.Replaced {
		if g := groups[id]; g != nil {
			g.replacedBy = append(g.replacedBy, c.Begun)
		}
	}
}

// archivedFacts is what the archive says of a commit as a whole.
type archivedFacts struct {
	namesFiles bool
	schemaID   *int64 // the version of its internal schema
	opaqueIn   string // the archive file, if the commit's metadata in it cannot be decoded
}

// archivedUse reports whether an archived write wrote to a group, and to a file of that group. If the archive does not list the write's
// files, both are assumed, as in Hudi.
func (h *history) archivedUse(g *fileGroup, begun, file string) (wroteGroup, wroteFile bool) {
	if !h.archived[begun].namesFiles {
		return true, true
	}
	wroteGroup = slices.ContainsFunc(g.archived, func(w archivedWrite) bool { return w.begun == begun })
	return wroteGroup, wroteGroup && slices.Contains(g.archived, archivedWrite{begun, xxh3.HashString(file)})
}
