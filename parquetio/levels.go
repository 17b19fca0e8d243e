package parquetio

import (
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// levelChecker checks that the levels of one leaf describe possible rows. It also hashes what the levels say about the
// ancestors that the leaf shares with its two neighbours. Leaves that disagree about an ancestor would make a file that no
// reader opens.
type levelChecker struct {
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

func newLevelCheckers(layout *batch.Layout) []levelChecker {
	checkers := make([]levelChecker, len(layout.Leaves))
	var visit func(n *batch.Node, listDef []uint8)
	visit = func(n *batch.Node, listDef []uint8) {
		shared := ancestors{def: n.Def, rep: n.Rep}
		if kind := n.Field.Type.Kind; kind == schema.List || kind == schema.Map {
			shared.def++
			listDef = append(listDef[:len(listDef):len(listDef)], shared.def)
		}
		checkers[n.First].listDef = listDef
		for i := range n.Children {
			child := &n.Children[i]
			if i > 0 {
				checkers[child.First-1].sides[after], checkers[child.First].sides[before] = shared, shared
			}
			visit(child, listDef)
		}
	}
	for i := range layout.Columns {
		visit(&layout.Columns[i], []uint8{0})
	}
	return checkers
}

func (c *levelChecker) reset() {
	c.sides[before].digest, c.sides[after].digest, c.lastDef, c.done = 0, 0, -1, false
}

// add checks the next entries. DuckDB pads a null array to its fixed size; add removes that padding, and reports whether there was any.
func (c *levelChecker) add(page *batch.Column) (padded bool, err error) {
	kept := 0
	for i, rep := range page.Rep {
		def := int(page.Def[i])
		if rep > 0 && min(def, c.lastDef) < int(c.listDef[rep]) {
			if def != c.lastDef || def == int(c.listDef[rep])-1 { // an empty list is not null
				return false, invalid("its levels continue a list that is not there")
			}
			continue
		}
		page.Rep[kept], page.Def[kept] = rep, uint8(def)
		c.lastDef, kept = def, kept+1
	}
	if padded = kept < len(page.Rep); padded {
		page.Rep, page.Def = page.Rep[:kept], page.Def[:kept]
	}
	for side := range c.sides {
		c.sides[side].add(page)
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

// finishLevels marks a leaf as fully read, and compares it with each neighbour that is fully read too. It touches no other
// top-level column, so columns may be read concurrently.
func (g *RowGroup) finishLevels(leaf int) error {
	g.checkers[leaf].done = true
	for right := max(leaf, 1); right <= leaf+1 && right < len(g.checkers); right++ {
		if a, b := &g.checkers[right-1], &g.checkers[right]; a.sides[after].def > 0 && a.done && b.done && a.sides[after] != b.sides[before] {
			return invalid("the fields of a struct or map disagree about its nulls or lengths")
		}
	}
	return nil
}
