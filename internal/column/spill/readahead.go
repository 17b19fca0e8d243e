package spill

import "errors"

// block carries a batch of records from one goroutine to another.
type block struct {
	data []byte
	ends []int32 // for each record, the end of its key and the end of its value
}

var errStopped = errors.New("the visitor has stopped")

// readAhead runs each on a new goroutine and visit on the calling one, so that merging overlaps with the caller's work.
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
				return errStopped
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
