package hudi

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// properties is a file in the format of java.util.Properties.
type properties map[string]string

const blanks = " \t\f"

func parseProperties(data []byte) (properties, error) {
	text := string(data)
	if !utf8.Valid(data) {
		latin := make([]rune, len(data))
		for i, b := range data {
			latin[i] = rune(b)
		}
		text = string(latin)
	}
	found := properties{}
	var entry strings.Builder
	for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)+"\n", "\n") {
		if line = strings.TrimLeft(line, blanks); entry.Len() == 0 && (line == "" || line[0] == '#' || line[0] == '!') {
			continue
		}
		if slashes := len(line) - len(strings.TrimRight(line, `\`)); slashes%2 == 1 {
			entry.WriteString(line[:len(line)-1])
			continue
		}
		entry.WriteString(line)
		if err := found.add(entry.String()); err != nil {
			return nil, err
		}
		entry.Reset()
	}
	return found, nil
}

func (p properties) add(entry string) error {
	end := 0
	for ; end < len(entry) && !strings.ContainsRune(blanks+"=:", rune(entry[end])); end++ {
		if entry[end] == '\\' && end+1 < len(entry) {
			end++
		}
	}
	rest := strings.TrimLeft(entry[end:], blanks)
	if rest != "" && (rest[0] == '=' || rest[0] == ':') {
		rest = strings.TrimLeft(rest[1:], blanks)
	}
	key, err := unescape(entry[:end])
	if err == nil {
		p[key], err = unescape(rest)
	}
	return err
}

func unescape(text string) (string, error) {
	var units []uint16 // a character may be spelled as two escapes
	for runes := []rune(text); len(runes) > 0; runes = runes[1:] {
		r := runes[0]
		if r == '\\' && len(runes) > 1 {
			runes = runes[1:]
			if r = runes[0]; r == 'u' {
				unit, err := strconv.ParseUint(string(runes[1:min(5, len(runes))]), 16, 16)
				if err != nil || len(runes) < 5 {
					return "", errors.New(`it has a \u without four hexadecimal digits`)
				}
				units, runes = append(units, uint16(unit)), runes[4:]
				continue
			} else if i := strings.IndexRune("tnrf", r); i >= 0 {
				r = rune("\t\n\r\f"[i])
			}
		}
		units = utf16.AppendRune(units, r)
	}
	return string(utf16.Decode(units)), nil
}

// get returns the value of the first key that has one. The keys go without their "hoodie.".
func (p properties) get(keys ...string) string {
	for _, key := range keys {
		if value := strings.TrimSpace(p["hoodie."+key]); value != "" {
			return value
		}
	}
	return ""
}

func (p properties) isTrue(key string) bool { return strings.EqualFold(p.get(key), "true") }

func (p properties) list(keys ...string) (items []string) {
	for item := range strings.SplitSeq(p.get(keys...), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
