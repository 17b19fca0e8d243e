package read

import (
	"context"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

// fileSearch is what a name in a row folder may stand for.
type fileSearch struct {
	rowFolder
	name     string
	versions manifest.Span // that may have shown it
	// block is set for a file of changes/, which needs all these versions. Any other needs just one of those above.
	block *manifest.Span
	// fileIn returns nil if a definition has no such part.
	fileIn func(*view.Projection) (*view.ServedFile, error)
}

// rowFile finds a file by its name alone, without loading the folder.
func (t nativeState) rowFile(f rowFolder, name string) (*Node, error) {
	s := fileSearch{rowFolder: f, name: name, versions: manifest.Span{Last: f.ceiling}}
	if block, number, isChange := view.ParseChangeFileName(name); isChange {
		return t.changeFile(s, block, number)
	}
	named, isPart := view.ParseFileName(name)
	switch {
	case !isPart || named.Seq > 0 && f.kind == view.ChangesFolder || named.After >= 0 && f.kind == view.VersionFolder:
		return nil, nil
	case named.Seq == 0 && (f.moves || f.kind != view.VersionFolder || f.upTo.Rows == 0):
		s.fileIn = func(shape *view.Projection) (*view.ServedFile, error) { return shape.Empty(), nil }
		return t.matchName(s)
	}
	r, found, err := t.tx.ManifestEntrySince(t.entry.ID, named.Seq, named.Revised)
	if !found {
		return nil, err
	}
	after := f.floor
	if after < 0 {
		after = named.After
	}
	s.versions = r.Versions()
	s.fileIn = func(shape *view.Projection) (*view.ServedFile, error) { return shape.ServeAfter(t.ctx, r.File, after) }
	return t.matchName(s)
}

func (t nativeState) changeFile(s fileSearch, block view.Block, number int) (*Node, error) {
	if s.kind != view.ChangesFolder || block.First <= s.floor || block.Last() > s.ceiling {
		return nil, nil
	}
	s.versions.First, s.block = block.Last(), &manifest.Span{First: max(block.First-1, 0), Last: block.Last()}
	if err := lake.CheckKept(t.tx, t.entry, *s.block); err != nil {
		return nil, err
	}
	s.fileIn = func(shape *view.Projection) (*view.ServedFile, error) {
		parts, err := t.table.Tree.changeFiles(t.tx, t.entry, shape, block)
		if number >= len(parts) {
			return nil, err
		}
		return parts[number], nil
	}
	return t.matchName(s)
}

// newestKept returns less than the first of some versions if none of them is kept.
func newestKept(tx *meta.Tx, entry meta.Table, versions manifest.Span) (int64, error) {
	last := min(versions.Last, entry.Head)
	gap, isGone, err := tx.GapIn(entry, manifest.SpanOf(last))
	if isGone {
		return gap.First - 1, err
	}
	return last, err
}

// matchName tries a part under each definition with which the folder may have shown it, from the newest back.
func (t nativeState) matchName(s fileSearch) (*Node, error) {
	untried := manifest.Span{First: s.versions.First, Last: min(s.versions.Last, s.ceiling)}
	if !s.moves {
		untried.First = max(untried.First, s.upTo.Version)
	}
	for {
		version, err := newestKept(t.tx, t.entry, untried)
		if err != nil || version < untried.First {
			return nil, err
		}
		c, err := t.tx.Commit(t.entry.ID, version)
		if err != nil {
			return nil, err
		}
		shape, err := t.table.Tree.projection(t.tx, t.entry.ID, c.Definition, s.kind)
		if err != nil {
			return nil, err
		}
		part, err := s.fileIn(shape)
		if err != nil {
			return nil, err
		}
		if part != nil && part.Name() == s.name {
			return s.node(t.table, shape, part, version), nil
		}
		untried.Last = c.Definition - 1
	}
}

// node returns that of a part which a version shows.
func (s fileSearch) node(table *Table, shape *view.Projection, part *view.ServedFile, version int64) *Node {
	versions := s.versions
	content := leasedFile{ServedFile: part, table: table, folder: []manifest.Span{manifest.SpanOf(version)}}
	if !s.moves {
		content.folder = s.needs()
	} else if s.after >= 0 {
		content.folder = append(content.folder, manifest.SpanOf(s.after)) // or else the folder would go
	}
	content.needs = func(tx *meta.Tx, entry meta.Table) ([]manifest.Span, error) {
		version, err := newestKept(tx, entry, versions)
		return []manifest.Span{manifest.SpanOf(max(version, versions.First))}, err
	}
	if block := s.block; block != nil {
		content.folder = append(content.folder, *block)
		content.needs = func(*meta.Tx, meta.Table) ([]manifest.Span, error) { return []manifest.Span{*block}, nil }
	}
	rows := rowsIn(shape, []*view.ServedFile{part})
	return &Node{ModTime: part.ModTime(), Content: content, Rows: func(context.Context) (*Rows, error) { return rows, nil }}
}
