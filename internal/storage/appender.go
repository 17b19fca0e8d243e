package storage

import "context"

// Appender fills one pending object with small pieces. The object is created with the first piece.
type Appender struct {
	Pending   *Pending
	Extension string

	name   string
	size   int64
	object Writer
	buffer []byte // grows with the object, since most objects are tiny
	err    error  // of a failed write, after which the object has a hole
}

// Append adds a piece, and returns the object's name and where in it the piece starts.
func (a *Appender) Append(ctx context.Context, piece []byte) (name string, offset int64, err error) {
	if a.object == nil {
		if a.name, a.object, err = a.Pending.New(ctx, a.Extension); err != nil {
			return "", 0, err
		}
	}
	offset, a.size = a.size, a.size+int64(len(piece))
	if a.buffer = append(a.buffer, piece...); len(a.buffer) >= flushBytes {
		err = a.flush()
	}
	return a.name, offset, err
}

const flushBytes = 256 << 10

func (a *Appender) flush() error {
	if len(a.buffer) > 0 && a.err == nil {
		_, a.err = a.object.Write(a.buffer)
	}
	a.buffer = a.buffer[:0]
	return a.err
}

// Close commits the object, if there is one.
func (a *Appender) Close() error {
	if a.object == nil {
		return nil
	}
	if err := a.flush(); err != nil {
		return err
	}
	return a.object.Commit()
}
