//go:build race

package recycle

// spoil makes the tests fail if a buffer is used after Put.
func spoil(buffer []byte) { clear(buffer) }
