package parquetio

import (
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// shape checks that the levels of one leaf describe possible rows, and digests
// what they say about the ancestors that it shares with the leaves on either
// side. Leaves that disagree there would make a file that no reader opens.
type shape struct {
	listDef []uint8 // by repetition level, the definition level at which that list has an element
	sides   [2]ancestors
	lastDef int // -1 before the first entry
	done    bool
}

// ancestors is the part of a path that two neighbouring leaves share.
type ancestors struct {
	def, rep uint8
	digest   uint64
}

const before, after = 0, 1

func newShapes(layout *batch.Layout) []shape {
	shapes := make([]shape, len(layout.Leaves))
	var visit func(n *batch.Node, listDef []uint8)
	visit = func(n *batch.Node, listDef []uint8) {
		shared := ancestors{def: n.Def, rep: n.Rep}
		if kind := n.Field.Type.Kind; kind == schema.List || kind == schema.Map {
			shared.def++
			listDef = append(listDef[:len(listDef):len(listDef)], shared.def)
		}
		shapes[n.First].listDef = listDef
		for i := range n.Children {
			child := &n.Children[i]
			if i > 0 {
				shapes[child.First-1].sides[after], shapes[child.First].sides[before] = shared, shared
			}
			visit(child, listDef)
		}
	}
	for i := range layout.Columns {
		visit(&layout.Columns[i], []uint8{0})
	}
	return shapes
}

func (s *shape) reset() {
	s.sides[before].digest, s.sides[after].digest, s.lastDef, s.done = 0, 0, -1, false
}

// add takes the next entries. It removes from them the padding with which DuckDB
// brings a null array to its fixed size, and reports whether there was any.
func (s *shape) add(page *batch.Column) (padded bool, err error) {
	kept := 0
	for i, rep := range page.Rep {
		def := int(page.Def[i])
		if rep > 0 && min(def, s.lastDef) < int(s.listDef[rep]) {
			if def != s.lastDef || def == int(s.listDef[rep])-1 { // an empty list is not null
				return false, invalid("its levels continue a list that is not there")
			}
			continue
		}
		page.Rep[kept], page.Def[kept] = rep, uint8(def)
		s.lastDef, kept = def, kept+1
	}
	if padded = kept < len(page.Rep); padded {
		page.Rep, page.Def = page.Rep[:kept], page.Def[:kept]
	}
	for side := range s.sides {
		s.sides[side].add(page)
	}
	return padded, nil
}

func (a *ancestors) add(page *batch.Column) {
	const prime = 0x100000001b3
	if a.def == 0 {
		return
	}
	for i, def := range page.Def {
		var rep uint8
		if page.Repeated {
			rep = page.Rep[i]
		}
		if rep <= a.rep {
			a.digest = (a.digest ^ (1<<16 | uint64(rep)<<8 | uint64(min(def, a.def)))) * prime
		}
	}
}

// finishShape compares a leaf that has been read to its end with its neighbours that have.
// It leaves other columns alone, so they may be read at the same time.
func (g *RowGroup) finishShape(leaf int) error {
	g.shapes[leaf].done = true
	for right := max(leaf, 1); right <= leaf+1 && right < len(g.shapes); right++ {
		if a, b := &g.shapes[right-1], &g.shapes[right]; a.sides[after].def > 0 && a.done && b.done && a.sides[after] != b.sides[before] {
			return invalid("the fields of a struct or map disagree about its nulls or lengths")
		}
	}
	return nil
}
