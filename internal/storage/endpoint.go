package storage

// Addressed is a backend whose URLs do not say where its server is.
type Addressed interface {
	// Endpoint returns what another program needs to reach the server, besides credentials.
	Endpoint() (Endpoint, error)
}

// Endpoint is the address of an S3 server.
type Endpoint struct {
	URL    string // empty for Amazon's; any other server takes the bucket in the path
	Region string
}
