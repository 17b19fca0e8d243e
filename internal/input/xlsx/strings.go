package xlsx

import (
	"encoding/xml"
	"fmt"
	"math"
	"os"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/storage/localfs"
)

const (
	maxStrings        = 16 << 20
	maxStringsInBytes = 16 << 20 // the most that is held in memory
)

// sharedStrings is a workbook's shared string table. The strings are concatenated: the earlier in a scratch file, the later in memory.
type sharedStrings struct {
	dir     string
	ends    []uint32
	file    *os.File
	spilled uint32
	held    []byte
}

func (w *Workbook) readStrings(part string) error {
	var c content
	return w.eachElement(part, func(d *document, e xml.StartElement) error {
		if e.Name.Local != "si" {
			return nil
		}
		if err := d.readContent(&c); err != nil {
			return err
		}
		return w.strings.add(c.text)
	})
}

func (s *sharedStrings) add(text []byte) (err error) {
	end := int64(s.spilled) + int64(len(s.held)+len(text))
	if len(s.ends) == maxStrings || end > math.MaxUint32 {
		return fmt.Errorf("it has more than %d different texts or 4 GiB of them, which is the limit; save the sheet as CSV", maxStrings)
	}
	if s.ends, s.held = append(s.ends, uint32(end)), append(s.held, text...); len(s.held) < maxStringsInBytes {
		return nil
	}
	if s.file == nil {
		if s.file, err = localfs.Scratch(s.dir); err != nil {
			return err
		}
	}
	_, err = s.file.Write(s.held)
	s.spilled, s.held = uint32(end), s.held[:0]
	return err
}

func (s *sharedStrings) get(dst []byte, i int) ([]byte, error) {
	if i < 0 || i >= len(s.ends) {
		return dst, damaged(fmt.Errorf("text %d is missing", i))
	}
	var start uint32
	if i > 0 {
		start = s.ends[i-1]
	}
	if start >= s.spilled {
		return append(dst, s.held[start-s.spilled:s.ends[i]-s.spilled]...), nil
	}
	longer := batch.Extend(dst, int(s.ends[i]-start))
	_, err := s.file.ReadAt(longer[len(dst):], int64(start))
	return longer, err
}
