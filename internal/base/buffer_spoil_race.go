//go:build race

package base

// spoil makes the tests fail if a buffer is used after PutBuffer.
func spoil(buffer []byte) { clear(buffer) }
