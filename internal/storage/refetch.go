package storage

import "io"

// Refetcher is an Object whose bytes are downloaded, and may thus be damaged while the server's are sound.
type Refetcher interface {
	// Refetch drops all that has been downloaded, also from the cache, so that later reads ask the server.
	Refetch()
}

// Refetch drops what has been downloaded of an object, and reports whether it is one that is downloaded.
func Refetch(object io.ReaderAt) bool {
	downloaded, is := object.(Refetcher)
	if is {
		downloaded.Refetch()
	}
	return is
}

// Reread calls verify, which reads from an object and checks the bytes. If that fails
// for a download, it tries once more on a new one. A download that fails is never kept.
func Reread(object io.ReaderAt, verify func() error) error {
	isRefetched := func(err error) bool { return err != nil && !IsUnreachable(err) && Refetch(object) }
	err := verify()
	if isRefetched(err) {
		err = verify()
		isRefetched(err)
	}
	return err
}
