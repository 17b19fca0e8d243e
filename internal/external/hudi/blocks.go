package hudi

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/external/tablelog"
)

// fileState identifies a file's content in caches, since a log file may be appended to.
type fileState struct {
	path string
	foreign.Info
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
