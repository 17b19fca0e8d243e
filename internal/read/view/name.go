package view

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
)

const (
	namePrefix = "part-"
	nameSuffix = ".parquet"
	hashDigits = 16
	sinceMark  = "_"
	nullLabel  = "__HIVE_DEFAULT_PARTITION__"
	// labelBytes is what partition labels may take of a name's 255 bytes, with room for a copier's suffix.
	labelBytes = 192
	// MaxPartitionColumns leaves each label room for a name and a hash.
	MaxPartitionColumns = 8
	// spliceRevision must change whenever the bytes that the view makes itself do.
	spliceRevision = 1
	// foreignRevision must change whenever the same foreign file comes to show other values.
	foreignRevision = 1
)

// Name returns part-<number>.<column>=<value>.<hash>.parquet, with a label for each partition column.
// The name leads back to the part's description: see FileOf and BlockOf.
func (p *ServedFile) Name() string {
	name := []byte(namePrefix + p.number)
	if len(p.rows) > 0 {
		values := p.shape.Partition(&p.rows[0].File)
		values = values[:min(len(values), MaxPartitionColumns)]
		for i, value := range values {
			name = append(append(name, '.'), label(p.shape.table.PartitionBy[i], value, labelBytes/len(values)-1)...)
		}
	}
	if name = fmt.Appendf(name, ".%0*x", hashDigits, p.ID()); p.revised > 0 {
		name = strconv.AppendInt(name, p.revised, 16)
	}
	return string(name) + nameSuffix
}

// ID digests everything that decides the part's bytes.
func (p *ServedFile) ID() uint64 { return xxh3.Hash(p.identity()) }

func (p *ServedFile) identity() []byte {
	var first manifest.File
	if len(p.rows) > 0 {
		first = p.rows[0].File
	}
	identity := fmt.Appendf(nil, "%s %d %s %x", p.shape.table.ID, p.ModTime().UnixMicro(), first.Object, p.shape.fingerprint)
	if p.asStored() == nil {
		identity = fmt.Append(identity, " ", spliceRevision)
	}
	if !p.IsEncoded() {
		return identity
	}
	identity = fmt.Appendf(identity, " %x", parquetio.EncoderFingerprint())
	for i := range p.rows {
		rows := &p.rows[i]
		identity = fmt.Appendf(identity, " %s %s %d %d", rows.File.Object, rows.Change, rows.Version, rows.Time)
		if bitmap := cmp.Or(rows.Only, rows.File.Bitmap); bitmap != nil {
			identity = fmt.Appendf(identity, " %t %s %d", rows.Only != nil, bitmap.Object, bitmap.Offset)
		}
		if rows.File.Foreign != nil {
			identity = fmt.Appendf(identity, " f%d %d %s %v", foreignRevision, rows.File.Size, p.shape.Partition(&rows.File).Key(), rows.File.Naming)
		}
		if p.hasMixedCommits() {
			identity = fmt.Appendf(identity, " o%s %d %d", rows.File.Lineage.Object, rows.File.Lineage.Offset, rows.Since)
		}
		for _, conversion := range p.shape.history(&rows.File) {
			identity = fmt.Appendf(identity, " c%d", conversion.Version)
		}
	}
	return identity
}

// FileReference is what the name of a part of one file says of it.
type FileReference struct {
	Seq, Revised int64 // the empty part has Seq 0
	After        int64 // what was given to PartAfter, or -1 if that left no rows out
}

// ParseFileName reads the name of a Shape.Part or PartAfter.
func ParseFileName(name string) (r FileReference, ok bool) {
	number, _, _ := strings.Cut(strings.TrimPrefix(name, namePrefix), ".")
	seq, since, _ := strings.Cut(number, sinceMark)
	name = strings.TrimSuffix(name, nameSuffix)
	hash := name[strings.LastIndexByte(name, '.')+1:]
	ok = true
	parse := func(text string, base int) int64 {
		n, err := strconv.ParseUint(text, base, 62)
		ok = ok && err == nil
		return int64(n)
	}
	r = FileReference{parse(seq, 10), parse("0"+hash[min(len(hash), hashDigits):], 16), parse("0"+since, 10) - 1}
	return r, ok
}

// ParseChangeFileName returns the block that a name from Shape.ChangeParts refers to, and which of its parts.
func ParseChangeFileName(name string) (b Block, part int, ok bool) {
	_, err := fmt.Sscanf(name, namePrefix+"%d-%d-%d.", &b.First, &b.Commits, &part)
	inRange := err == nil && part >= 0 && b.First >= 0 && b.First < 1<<62 && b.Commits > 0 && b.Commits <= maxBlockCommits
	return b, part, inRange && Blocks(b.First, b.Last())[0] == b
}

// label returns column=value in at most limit bytes. Different values get different labels.
func label(column string, value *string, limit int) string {
	text := nullLabel
	if value != nil {
		if text = escape(*value); text == nullLabel {
			text = "%5F" + text[1:]
		}
	}
	text = escape(column) + "=" + text
	if len(text) <= limit {
		return text
	}
	hash := fmt.Sprintf("~%012x", xxh3.HashString(text)>>16)
	return strings.ToValidUTF8(text[:limit-len(hash)], "") + hash
}

// escape leaves only what is safe in a name, a shell word and a glob. Dots
// separate the labels, so they are escaped too.
func escape(text string) string {
	var out []byte
	for _, r := range text {
		if r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, b := range []byte(string(r)) {
			out = fmt.Appendf(out, "%%%02X", b)
		}
	}
	return string(out)
}
