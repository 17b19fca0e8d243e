package textio

import "bytes"

// keyOrder remembers the keys of the last object of one kind. The next object most likely has the same keys, in the same
// order and with the same spaces, and then one comparison both reads a key and finds its field.
type keyOrder[Field any] []knownKey[Field]

type knownKey[Field any] struct {
	written []byte // the text from the previous value, or the brace, up to the key's value
	name    []byte
	field   Field
}

// next reads an open object's key at a position. After the last key it consumes the brace and returns nil.
func (o *keyOrder[Field]) next(s *jsonScanner, position int, find func(name []byte) Field) *knownKey[Field] {
	position = min(position, maxFields) // a map may have any number of keys
	if position < len(*o) {
		if key := &(*o)[position]; bytes.HasPrefix(s.source[s.at:], key.written) {
			s.at, s.isFirst = s.at+len(key.written), false
			return key
		}
	}
	start := s.at
	if !s.more('}') {
		return nil
	}
	name := s.key()
	if s.peek() == 0 {
		return nil
	} else if position == len(*o) {
		*o = append(*o, knownKey[Field]{})
	}
	key := &(*o)[position]
	key.written, key.name, key.field = append(key.written[:0], s.source[start:s.at]...), append(key.name[:0], name...), find(name)
	return key
}
