//go:build !race

package base

func spoil([]byte) {}
