package batch

// Picker gives random access to the rows of a batch.
type Picker struct {
	source *Batch
	starts [][]position // for each column, the start of each row and the end of the last row; empty until it is needed
}

type position struct{ entry, value int32 }

// Index points the picker at b. It finds where the rows of a column start only once that column is used, and reuses the memory
// of the previous call.
func (p *Picker) Index(b *Batch) {
	p.source, p.starts = b, Resize(p.starts, len(b.Columns))
	for i := range p.starts {
		p.starts[i] = p.starts[i][:0]
	}
}

func (p *Picker) startsOf(column int) []position {
	if len(p.starts[column]) == 0 {
		p.index(column)
	}
	return p.starts[column]
}

func (p *Picker) index(column int) {
	c, starts, values := &p.source.Columns[column], p.starts[column], int32(0)
	for entry, def := range c.Def {
		if !c.Repeated || c.Rep[entry] == 0 {
			starts = append(starts, position{int32(entry), values})
		}
		if def == c.MaxDef {
			values++
		}
	}
	p.starts[column] = append(starts, position{int32(len(c.Def)), values})
}

// Scalar returns a row's value in a column that is not repeated; ok is false for null.
func (p *Picker) Scalar(column, row int) (value []byte, ok bool) {
	if c := &p.source.Columns[column]; c.isDense() {
		return c.Value(row), true
	}
	starts := p.startsOf(column)
	from, to := starts[row], starts[row+1]
	if from.value == to.value {
		return nil, false
	}
	return p.source.Columns[column].Value(int(from.value)), true
}

// IsNull reports whether a row is null in the top-level column n, which must be nullable.
func (p *Picker) IsNull(n *Node, row int) bool {
	return p.source.Columns[n.First].Def[p.startsOf(n.First)[row].entry] == 0
}

// Pick appends the given rows to dst, and returns by how many bytes dst grew.
func (p *Picker) Pick(dst *Batch, rows []int32) (added int) {
	for i := range dst.Columns {
		out, in, starts := &dst.Columns[i], &p.source.Columns[i], p.startsOf(i)
		added -= out.appendedBytes()
		for _, row := range rows {
			from, to := starts[row], starts[row+1]
			if in.Repeated {
				out.Def = append(out.Def, in.Def[from.entry:to.entry]...)
				out.Rep = append(out.Rep, in.Rep[from.entry:to.entry]...)
			} else {
				out.Def = append(out.Def, in.Def[from.entry])
			}
			for v := from.value; v < to.value; v++ {
				out.AppendValue(in.Value(int(v)))
			}
		}
		added += out.appendedBytes()
	}
	dst.Rows += len(rows)
	return added
}

// appendedBytes equals Bytes for a column that was built by appending, and takes constant time.
func (c *Column) appendedBytes() int {
	return len(c.Def) + len(c.Rep) + len(c.Data) + spanBytes*len(c.Spans)
}

// isDense reports whether each row has exactly one value.
func (c *Column) isDense() bool {
	return !c.Repeated && (len(c.Spans) == len(c.Def) || c.Width > 0 && len(c.Data) == c.Width*len(c.Def))
}
