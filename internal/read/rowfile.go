package read

import (
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

// fileSearch is the search for the served file that a name in a row folder stands for.
type fileSearch struct {
	rowFolder
	name     string
	versions manifest.Span // the versions that may have shown the file
	// block is set for a file in changes/, which needs all these versions. Any other file needs just one of versions.
	block *manifest.Span
	// fileIn returns the file as a projection serves it, or nil.
	fileIn func(*view.Projection) (*view.ServedFile, error)
}

// rowFile finds a served file by its name alone, without loading the folder.
func (state nativeState) rowFile(f rowFolder, name string) (*Node, error) {
	s := fileSearch{rowFolder: f, name: name, versions: manifest.Span{Last: f.ceiling}}
	if block, number, isChange := view.ParseChangeFileName(name); isChange {
		return state.changeFile(s, block, number)
	}
	named, isServed := view.ParseFileName(name)
	switch {
	case !isServed || named.Seq > 0 && f.kind == view.ChangesFolder || named.After >= 0 && f.kind == view.VersionFolder:
		return nil, nil
	case named.Seq == 0 && (f.moves || f.kind != view.VersionFolder || f.upTo.Rows == 0):
		s.fileIn = func(projection *view.Projection) (*view.ServedFile, error) { return projection.Empty(), nil }
		return state.matchName(s)
	}
	r, found, err := state.tx.ManifestEntrySince(state.entry, named.Seq, named.Revised)
	if !found {
		return nil, err
	}
	after := f.floor
	if after < 0 {
		after = named.After
	}
	s.versions = r.Versions()
	s.fileIn = func(projection *view.Projection) (*view.ServedFile, error) {
		return projection.ServeAfter(state.ctx, r.File, after)
	}
	return state.matchName(s)
}

func (state nativeState) changeFile(s fileSearch, block view.Block, number int) (*Node, error) {
	if s.kind != view.ChangesFolder || block.First <= s.floor || block.Last() > s.ceiling {
		return nil, nil
	}
	s.versions.First, s.block = block.Last(), new(versionsOf(block))
	if err := lake.CheckKept(state.tx, state.entry, *s.block); err != nil {
		return nil, err
	}
	s.fileIn = func(projection *view.Projection) (*view.ServedFile, error) {
		files, err := state.table.Tree.changeFiles(state.tx, state.entry, projection, block)
		if number >= len(files) {
			return nil, err
		}
		return files[number], nil
	}
	return state.matchName(s)
}

// newestKept returns the newest of some versions that vacuum has kept. If there is none, the result is below them all.
func newestKept(tx *meta.Tx, entry meta.Table, versions manifest.Span) (int64, error) {
	last := min(versions.Last, entry.Head)
	gap, isGone, err := tx.GapIn(entry, manifest.SpanOf(last))
	if isGone {
		return gap.First - 1, err
	}
	return last, err
}

// matchName looks for a definition under which the file has the wanted name. It tries each that the folder may have had, newest first.
func (state nativeState) matchName(s fileSearch) (*Node, error) {
	untried := manifest.Span{First: s.versions.First, Last: min(s.versions.Last, s.ceiling)}
	if !s.moves {
		untried.First = max(untried.First, s.upTo.Version)
	}
	for {
		version, err := newestKept(state.tx, state.entry, untried)
		if err != nil || version < untried.First {
			return nil, err
		}
		c, err := state.tx.Commit(state.entry, version)
		if err != nil {
			return nil, err
		}
		projection, err := state.table.Tree.projection(state.tx, state.entry, c.Definition, s.kind)
		if err != nil {
			return nil, err
		}
		served, err := s.fileIn(projection)
		if err != nil {
			return nil, err
		}
		if served != nil && served.Name() == s.name {
			return s.node(state.table, projection, served, version), nil
		}
		untried.Last = c.Definition - 1
	}
}

// node returns the node of a served file that a version shows.
func (s fileSearch) node(table *Table, projection *view.Projection, served *view.ServedFile, version int64) *Node {
	content := leasedFile{ServedFile: served, table: table, folder: []manifest.Span{manifest.SpanOf(version)}, needs: manifest.SpanOf(version)}
	if !s.moves {
		content.folder = s.needs()
	} else if s.after >= 0 {
		content.folder = append(content.folder, manifest.SpanOf(s.after)) // a range is gone without its start
	}
	if s.block != nil {
		content.folder, content.needs = append(content.folder, *s.block), *s.block
	}
	return content.node(projection)
}

// versionsOf returns the versions that the changes of a block of commits need.
func versionsOf(block view.Block) manifest.Span {
	return manifest.Span{First: max(block.First-1, 0), Last: block.Last()}
}
