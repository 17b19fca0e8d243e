package foreign

import "lakefs-mount/internal/storage"

// Refetch implements storage.Refetcher.
func (o fetched) Refetch() { storage.Refetch(o.Object) }
