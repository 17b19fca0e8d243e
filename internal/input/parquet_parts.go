package input

import (
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
)

// An input row group takes one of two paths. If it is within these bounds and in one partition, it stays whole,
// and each chunk that already fits the table is validated and copied without encoding it again. Any other row
// group is streamed in batches, as text is, so small groups are joined and large ones are split.
const (
	minWholeRows, minWholeBytes = 16 << 10, 1 << 20
	maxWholeRows                = 2 << 20
	maxCopiedChunkBytes         = 128 << 20 // decoded size of one copied chunk
	maxEncodedBytes             = 40 << 20  // decoded size of the chunks of one part that must be encoded again

	// A group that is too large to hold also stays whole if it is large only for having many columns. Splitting it
	// would leave tiny chunks. It is passed on in parts of a few columns.
	maxWideBytes, maxWideBytesPerLeaf = 1 << 30, 2 << 20
)

// maxHeldBytes is the largest stored size that is held in memory at once, and partWeight is the weight at which a part of
// a larger group ends. Tests lower them.
var maxHeldBytes, partWeight int64 = 72 << 20, 8 << 20

// part is the table's leaves [first, end) in a row group that stays whole, with their sizes in bytes.
type part struct {
	first, end int
	stored     int64
	largest    int64 // the largest copied chunk, decoded
	expanded   int64 // the copied chunks that are stored decompressed
	encoded    int64 // the other chunks, decoded
}

// weight returns the memory that the part needs. A copied chunk may be a single page. Encoding holds three buffers: the
// column, its growth and the result.
func (p *part) weight() int64 { return p.stored + p.largest + 2*p.expanded + 3*p.encoded }

func (p *part) fits() bool {
	return p.stored <= maxHeldBytes && p.largest <= maxCopiedChunkBytes && p.encoded <= maxEncodedBytes
}

// planParts returns the parts in which the group stays whole, or nil if it must be streamed.
func (g *rowGroup) planParts() []part {
	rows, stored := g.Rows(), g.storedBytes()
	isWide := stored > maxHeldBytes
	if g.plan == nil || g.kept != nil || rows == 0 || rows < minWholeRows && stored < minWholeBytes || rows > maxWholeRows ||
		isWide && stored > min(maxWideBytes, maxWideBytesPerLeaf*int64(len(g.plan))) {
		return nil
	}
	parts := []part{{}}
	for i := range g.dest.Layout.Columns {
		p, column := &parts[len(parts)-1], &g.dest.Layout.Columns[i]
		if isWide && p.weight() >= partWeight {
			parts = append(parts, part{first: column.First})
			p = &parts[len(parts)-1]
		}
		if !g.addTo(p, column) || !p.fits() {
			return nil
		}
	}
	if len(parts) == 1 { // it is loaded with the columns that the table ignores
		if parts[0].stored = stored; isWide {
			return nil
		}
	}
	return parts
}

// addTo extends a part by a column. It returns false if the column's size is unknown.
func (g *rowGroup) addTo(p *part, column *batch.Node) bool {
	const madeBytesPerRow = 16
	for _, source := range g.sources(column.First, column.End) {
		stored, _ := g.Size(source)
		p.stored += stored
	}
	for _, rule := range g.plan[column.First:column.End] {
		if rule.Source < 0 || g.isIndex(rule.Source) || rule.ShapeOnly {
			p.encoded += madeBytesPerRow * g.Rows()
			continue
		}
		switch stored, decoded := g.Size(rule.Source); {
		case rule.Verbatim() && g.CanCopy(rule.Source):
			if p.largest = max(p.largest, decoded); g.CopyDecompresses(rule.Source) {
				p.expanded += decoded
			}
		case g.convertsByPage(&rule):
			p.largest, p.expanded = max(p.largest, decoded), p.expanded+stored
		case batch.Width(&g.input.Leaves[rule.Source].Field.Type) == 0:
			return false // the footer does not give the size of strings once their dictionary is expanded
		default:
			p.encoded += decoded
		}
	}
	p.end = column.End
	return true
}

// convertsByPage reports whether a chunk that cannot be copied is converted page by page, with its dictionary and its codec. An engine
// knows only the types that Iceberg has, so every one of its files may have such a chunk.
func (g *rowGroup) convertsByPage(rule *convert.Rule) bool {
	return g.reopen != nil && rule.Source >= 0 && !rule.ShapeOnly && g.CanConvert(rule.Source)
}

// sources returns the file's leaves that the table's leaves [first, end) are made from.
func (g *rowGroup) sources(first, end int) (leaves []int) {
	for leaf := first; leaf < end; leaf++ {
		if source := g.plan[leaf].Source; source >= 0 && !g.isIndex(source) {
			leaves = append(leaves, source)
		}
	}
	slices.Sort(leaves)
	return slices.Compact(leaves)
}
