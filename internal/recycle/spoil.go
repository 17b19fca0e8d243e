//go:build !race

package recycle

func spoil([]byte) {}
