//go:build !amd64

package pagecodec

import "github.com/golang/snappy"

// DecodeSnappy fills dst from a snappy block that declares len(dst) bytes.
func DecodeSnappy(dst, src []byte) error {
	if size, err := snappy.DecodedLen(src); err != nil || size != len(dst) {
		return snappy.ErrCorrupt
	}
	_, err := snappy.Decode(dst, src)
	return err
}
