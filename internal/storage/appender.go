package storage

import (
	"bufio"
	"context"
)

// Appender fills one object of a draft with small pieces. The object exists only once it has one.
type Appender struct {
	Draft     *Draft
	Extension string

	name   string
	size   int64
	object Writer
	out    *bufio.Writer
}

// Append adds a piece, and returns the object's name and where in it the piece starts.
func (a *Appender) Append(ctx context.Context, piece []byte) (name string, offset int64, err error) {
	if a.object == nil {
		if a.name, a.object, err = a.Draft.New(ctx, a.Extension); err != nil {
			return "", 0, err
		}
		a.out = bufio.NewWriterSize(a.object, 256<<10)
	}
	offset, a.size = a.size, a.size+int64(len(piece))
	_, err = a.out.Write(piece)
	return a.name, offset, err
}

// Close commits the object, if there is one.
func (a *Appender) Close() error {
	if a.object == nil {
		return nil
	}
	if err := a.out.Flush(); err != nil {
		return err
	}
	return a.object.Commit()
}
