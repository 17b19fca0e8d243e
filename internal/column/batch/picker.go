package batch

// Picker copies chosen rows out of a batch.
type Picker struct {
	source *Batch
	starts [][]position // for each column, where each row starts, and where the last one ends
}

type position struct{ entry, value int32 }

// Index prepares to pick from b, reusing the memory of an earlier call.
func (p *Picker) Index(b *Batch) {
	p.source, p.starts = b, Resize(p.starts, len(b.Columns))
	for i := range b.Columns {
		c := &b.Columns[i]
		starts, values := p.starts[i][:0], int32(0)
		for entry, def := range c.Def {
			if !c.Repeated || c.Rep[entry] == 0 {
				starts = append(starts, position{int32(entry), values})
			}
			if def == c.MaxDef {
				values++
			}
		}
		p.starts[i] = append(starts, position{int32(len(c.Def)), values})
	}
}

// Scalar returns a row's value in a column that is not repeated; ok is false for null.
func (p *Picker) Scalar(column, row int) (value []byte, ok bool) {
	from, to := p.starts[column][row], p.starts[column][row+1]
	if from.value == to.value {
		return nil, false
	}
	return p.source.Columns[column].Value(int(from.value)), true
}

// IsNull reports whether a row is null in a top-level column that may be.
func (p *Picker) IsNull(n *Node, row int) bool {
	return p.source.Columns[n.First].Def[p.starts[n.First][row].entry] == 0
}

// Pick appends the given rows to dst, and returns the bytes that this adds.
func (p *Picker) Pick(dst *Batch, rows []int32) (added int) {
	for i := range dst.Columns {
		out, in, starts := &dst.Columns[i], &p.source.Columns[i], p.starts[i]
		added -= out.held()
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
		added += out.held()
	}
	dst.Rows += len(rows)
	return added
}

// held is Bytes for a column that was built by appending.
func (c *Column) held() int { return len(c.Def) + len(c.Rep) + len(c.Data) + spanBytes*len(c.Spans) }
