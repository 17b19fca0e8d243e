package batch

import "encoding/binary"

// A cell encodes one row's value of a top-level column. Two cells are equal exactly when their values are. Definition levels
// count down from MaxDef, so a value has the same cell whether or not its column is "not null". Cells are never stored.

// AppendCell appends the cell of a row in the column n.
func (p *Picker) AppendCell(dst []byte, n *Node, row int) []byte {
	for leaf := n.First; leaf < n.End; leaf++ {
		c, starts := &p.source.Columns[leaf], p.startsOf(leaf)
		from, to := starts[row], starts[row+1]
		if c.Repeated {
			dst = append(binary.AppendUvarint(dst, uint64(to.entry-from.entry)), c.Rep[from.entry:to.entry]...)
		}
		for _, def := range c.Def[from.entry:to.entry] {
			dst = append(dst, c.MaxDef-def)
		}
		for v := from.value; v < to.value; v++ {
			if c.Width == 0 {
				dst = AppendSized(dst, c.Value(int(v)))
			} else {
				dst = append(dst, c.Comparable(int(v))...)
			}
		}
	}
	return dst
}

// AppendRow appends a row's cell for each of the columns.
func (p *Picker) AppendRow(dst []byte, columns []Node, row int) []byte {
	for i := range columns {
		dst = p.AppendCell(dst, &columns[i], row)
	}
	return dst
}

// AppendNullCell appends the cell of a null in the column n, which must be nullable.
func (l *Layout) AppendNullCell(dst []byte, n *Node) []byte {
	for _, leaf := range l.Leaves[n.First:n.End] {
		if leaf.MaxRep > 0 {
			dst = append(dst, 1, 0)
		}
		dst = append(dst, leaf.MaxDef)
	}
	return dst
}

// AddRow adds a row that has a cell for each of the given columns. The caller must append to the batch's other columns.
func (b *Batch) AddRow(cells []byte, columns []Node) {
	for i := range columns {
		cells = b.readCell(cells, &columns[i], true)
	}
	b.Rows++
}

func (b *Batch) readCell(cells []byte, n *Node, add bool) (rest []byte) {
	for leaf := n.First; leaf < n.End; leaf++ {
		c, entries := &b.Columns[leaf], 1
		if c.Repeated {
			var rep []byte
			if rep, cells = CutSized(cells); add {
				c.Rep = append(c.Rep, rep...)
			}
			entries = len(rep)
		}
		depths := cells[:entries]
		cells = cells[entries:]
		for _, depth := range depths {
			var value []byte
			switch {
			case depth > 0:
			case c.Width == 0:
				value, cells = CutSized(cells)
			default:
				value, cells = cells[:c.Width], cells[c.Width:]
			}
			if add {
				if c.Def = append(c.Def, c.MaxDef-depth); depth == 0 {
					c.AppendValue(value)
				}
			}
		}
	}
	return cells
}
