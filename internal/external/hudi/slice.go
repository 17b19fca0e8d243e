package hudi

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
)

// fileSlice is the state of a file group in one version.
type fileSlice struct {
	base   dataFile // the zero value if the slice has no base file
	blocks []block  // the data and delete blocks, in the order in which they apply
}

func (s *snapshot) sliceOf(ctx context.Context, g *fileGroup) (found fileSlice, err error) {
	if s.entry.action == "create" || slices.ContainsFunc(g.replacedBy, s.includes) {
		return found, nil
	}
	found.base = s.baseFile(g)
	if extension := path.Ext(found.base.path); extension != "" && extension != ".parquet" {
		return found, tablelog.Unsupported(s.folder, strings.ToUpper(extension[1:])+" base files")
	}
	logs, err := s.logFilesOver(ctx, g, found.base.begun)
	if err == nil {
		err = s.checkNotCleaned(g, found.base, logs)
	}
	if err == nil {
		found.blocks, err = s.blocksOf(ctx, g, logs)
	}
	return found, err
}

// baseFile returns the group's newest base file in the version. It ignores a file that its commit does not name, which a failed task left.
func (s *snapshot) baseFile(g *fileGroup) (base dataFile) {
	consider := func(f dataFile) {
		if !f.isLog && f.group == g.groupID && s.includes(f.begun) && f.begun > base.begun {
			base = f
		}
	}
	for _, w := range g.writes {
		if s.includes(w.by.begun) {
			consider(w.dataFile)
		}
	}
	for _, f := range slices.Backward(g.found) {
		if _, wroteFile := s.archivedUse(g, f.begun, f.path); wroteFile && !s.timeline.has(f.begun) {
			consider(f)
		}
	}
	// A log write names its base file, which reveals an archived write's base file that has been lost.
	for _, w := range g.writes {
		if w.baseFile != "" && s.includes(w.by.begun) {
			if f, isData := parseDataFile(w.baseFile); isData {
				consider(f)
			}
		}
	}
	return base
}

// logFilesOver returns, in order, the log files that may have blocks of the version that the base file lacks.
func (s *snapshot) logFilesOver(ctx context.Context, g *fileGroup, base string) (logs []dataFile, _ error) {
	for _, w := range g.writes {
		if w.isLog && s.includes(w.by.begun) {
			logs = append(logs, w.dataFile)
		}
	}
	for _, f := range g.found {
		// Before table version 8, a log file written during a compaction is named for the compaction's instant.
		isOfCompaction := s.timeline.pending[f.begun] == "compaction" || s.timeline.writes[f.begun].action == "commit"
		if f.isLog && (s.includes(f.begun) || isOfCompaction) {
			logs = append(logs, f)
		}
	}
	slices.SortFunc(logs, dataFile.compare)
	var over []dataFile
	for _, f := range slices.Compact(logs) {
		at := f.begun
		if at < base && s.slicesByCompletion { // a compaction takes only what had completed when it began
			var err error
			if at, err = s.completionOf(ctx, f.begun); err != nil {
				return nil, err
			}
		}
		if at >= base {
			over = append(over, f)
		}
	}
	return over, nil
}

// checkNotCleaned fails if a clean may have removed files of archived writes from a slice, as no commit names such files any more. A clean
// deletes whole slices, and only slices that a later write has superseded and no savepoint holds.
func (s *snapshot) checkNotCleaned(g *fileGroup, base dataFile, logs []dataFile) error {
	if s.timeline.has(base.begun) || s.timeline.savepoints[s.entry.begun] {
		return nil
	}
	gone := func(by string) error {
		return &tablelog.GoneError{Version: int64(s.number), Reason: fmt.Sprintf(
			"the files of %s that instant %s superseded have been or are being cleaned", s.folder.Path(path.Join(g.dir, g.id)), by)}
	}
	isThere := func(begun string) bool {
		return base.begun >= begun || slices.ContainsFunc(logs, func(f dataFile) bool { return f.begun == begun })
	}
	isNew := false
	for _, w := range g.writes {
		isNew = isNew || !w.isLog && w.priorSlice == ""
		if w.priorSlice == "" || s.includes(w.by.begun) || s.timeline.has(w.priorSlice) {
			continue
		} else if !s.includes(w.priorSlice) || !isThere(w.priorSlice) || s.timeline.isCleaning {
			return gone(w.by.begun)
		}
	}
	for _, by := range g.replacedBy {
		// A savepoint can keep an older slice than the version's.
		mayBePartial := s.timeline.isCleaning || len(s.timeline.savepoints) > 0 && s.timeline.lastClean > by
		if !isNew && (len(g.found) == 0 || mayBePartial) {
			return gone(by)
		}
	}
	return nil
}

// fileState identifies a file's content in caches, since a log file may be appended to.
type fileState struct {
	path string
	tablefolder.Info
}

func (r *reader) stateOf(ctx context.Context, name string) (fileState, error) {
	info, err := r.folder.Stat(ctx, name)
	return fileState{name, info}, err
}

func (r *reader) readLogFile(ctx context.Context, name string) (*logFile, error) {
	state, err := r.stateOf(ctx, name)
	if err != nil {
		return nil, err
	}
	return r.logFiles.Get(0, state, func() (*logFile, error) {
		object, err := r.folder.Open(ctx, name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = object.Close() }()
		file, err := scanLogFile(name, object, min(state.Size, object.Size()))
		return file, r.fileError(name, err)
	})
}

// blocksOf returns the blocks of some log files that belong to the version. Damaged blocks of unfinished writes are ignored.
func (s *snapshot) blocksOf(ctx context.Context, g *fileGroup, logs []dataFile) (blocks []block, _ error) {
	if len(logs) == 0 {
		return nil, nil
	}
	wrote, writesTo := map[string]bool{}, map[string][]*write{}
	for _, w := range g.writes {
		if s.includes(w.by.begun) {
			wrote[w.by.begun], writesTo[w.path] = true, append(writesTo[w.path], w)
		}
	}
	for _, f := range logs {
		file, err := s.readLogFile(ctx, f.path)
		if err != nil {
			return nil, err
		}
		for _, w := range writesTo[f.path] {
			if err := file.checkComplete(w); err != nil {
				return nil, s.folder.Fault(f.path, err)
			}
		}
		for _, b := range file.blocks {
			if b.kind == damagedBlock && b.begun == "" && s.slicesByCompletion {
				b.begun = f.begun
			}
			switch {
			case b.kind == commandBlock:
				blocks = slices.DeleteFunc(blocks, func(earlier block) bool { return earlier.begun == b.rollsBack })
			case b.kind == changeBlock || b.isCompacted: // they repeat what other blocks of the slice say
			case wrote[b.begun] && b.kind != damagedBlock:
				blocks = append(blocks, b)
			case b.begun != "" && s.includes(b.begun) && !s.timeline.has(b.begun):
				if wroteGroup, wroteFile := s.archivedUse(g, b.begun, f.path); wroteFile || wroteGroup && b.kind != damagedBlock {
					blocks = append(blocks, b)
				}
			}
		}
	}
	return s.inOrder(blocks)
}

// inOrder sorts blocks so that each write's blocks are together, at the position of its first block.
func (s *snapshot) inOrder(blocks []block) ([]block, error) {
	first, lastWhole := map[string]int{}, map[string]int{}
	for i, b := range slices.Backward(blocks) {
		switch first[b.begun] = i; b.kind {
		case avroBlock, parquetBlock, deleteBlock:
			lastWhole[b.begun] = max(lastWhole[b.begun], i)
		case damagedBlock:
			// How many bytes an archived write added is unknown. The damage is harmless only if a retry of the failed task follows it.
			if lastWhole[b.begun] < i || lastWhole[b.begun] == 0 {
				return nil, s.folder.Fault(b.file, fmt.Errorf("a block of instant %s, at byte %d, is cut short or corrupt", b.begun, b.start))
			}
		case hfileBlock:
			return nil, s.fileError(b.file, unsupported("HFile log blocks"))
		default:
			return nil, s.fileError(b.file, unsupported(fmt.Sprintf("log blocks of type %d", b.kind)))
		}
	}
	blocks = slices.DeleteFunc(blocks, func(b block) bool { return b.kind == damagedBlock })
	slices.SortStableFunc(blocks, func(a, b block) int { return cmp.Compare(first[a.begun], first[b.begun]) })
	if len(blocks) > 0 && s.unsupportedMerge != "" {
		return nil, tablelog.Unsupported(s.folder, s.unsupportedMerge+" on log files")
	}
	return blocks, nil
}

// checkComplete fails unless the file has all that a commit wrote to it. Hudi would skip the damage, or fall back to an older slice.
func (f *logFile) checkComplete(w *write) error {
	if f.size < w.leastSize {
		return fmt.Errorf("it has %d bytes, but instant %s left it with %d", f.size, w.by.begun, w.leastSize)
	}
	var whole int64
	var isDamaged bool
	for _, b := range f.blocks {
		if isDamaged = isDamaged || b.kind == damagedBlock; b.kind != damagedBlock && b.begun == w.by.begun {
			whole += b.end - b.start
		}
	}
	if !w.isLeftover && (whole == 0 || isDamaged && whole < w.written) {
		return fmt.Errorf("a block of instant %s is missing from it, cut short or corrupt", w.by.begun)
	}
	return nil
}
