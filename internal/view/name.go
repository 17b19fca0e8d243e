package view

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

const (
	namePrefix = "part-"
	nullLabel  = "__HIVE_DEFAULT_PARTITION__"
	// labelBytes is what partition labels may take of a name's 255 bytes, with room for a copier's suffix.
	labelBytes = 192
	// MaxPartitionColumns leaves each label room for a name and a hash.
	MaxPartitionColumns = 8
	// spliceRevision must change whenever the bytes that the view makes itself do.
	spliceRevision = 1
)

// Name returns part-<seq>.<column>=<value>.<hash>.parquet, with a label for each partition column.
func (p *Part) Name() string {
	name := fmt.Appendf(nil, "%s%010d", namePrefix, p.file.Seq)
	for i, value := range p.file.Partition {
		name = append(append(name, '.'), label(p.shape.PartitionBy[i], value, labelBytes/len(p.file.Partition)-1)...)
	}
	return string(fmt.Appendf(name, ".%016x.parquet", p.ID()))
}

// ID digests everything that decides the part's bytes.
func (p *Part) ID() uint64 {
	identity := fmt.Appendf(nil, "%s %d %s %x", p.shape.Table, p.file.Time, p.file.Object, p.shape.fingerprint)
	if p.file.Bitmap != nil {
		identity = fmt.Append(identity, " ", p.file.Bitmap.Object)
	}
	if !p.isStoredFile() {
		identity = fmt.Append(identity, " ", spliceRevision)
	}
	return xxh3.Hash(identity)
}

// SeqOf returns the Seq of the file that a part's name refers to.
func SeqOf(name string) (seq int64, ok bool) {
	rest, hasPrefix := strings.CutPrefix(name, namePrefix)
	digits, _, _ := strings.Cut(rest, ".")
	n, err := strconv.ParseUint(digits, 10, 62)
	return int64(n), hasPrefix && err == nil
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
