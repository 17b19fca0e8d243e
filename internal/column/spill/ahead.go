package spill

import "errors"

// block is records on their way from one goroutine to another.
type block struct {
	data []byte
	ends []int32 // of each key, and of its value
}

var errUnwanted = errors.New("no more records are wanted")

// readAhead runs each on another core, and visit on this one.
func readAhead(each func(visitor) error, visit visitor) (err error) {
	const blocks, blockBytes = 3, 128 << 10
	full, free, stop := make(chan *block, blocks), make(chan *block, blocks), make(chan struct{})
	for range blocks - 1 {
		free <- new(block)
	}
	var failure error
	go func() {
		defer close(full)
		b := new(block)
		failure = each(func(key, value []byte) error {
			b.data = append(append(b.data, key...), value...)
			if b.ends = append(b.ends, int32(len(b.data)-len(value)), int32(len(b.data))); len(b.data) < blockBytes {
				return nil
			}
			full <- b
			select {
			case b = <-free:
				return nil
			case <-stop:
				b = new(block)
				return errUnwanted
			}
		})
		full <- b
	}()
	for b := range full {
		if err != nil {
			continue
		}
		if err = b.each(visit); err != nil {
			close(stop)
			continue
		}
		b.data, b.ends = b.data[:0], b.ends[:0]
		free <- b
	}
	if err != nil {
		return err
	}
	return failure
}

func (b *block) each(visit visitor) error {
	for start, i := int32(0), 0; i < len(b.ends); start, i = b.ends[i+1], i+2 {
		if err := visit(b.data[start:b.ends[i]], b.data[b.ends[i]:b.ends[i+1]]); err != nil {
			return err
		}
	}
	return nil
}
