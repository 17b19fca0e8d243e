package s3

import (
	"github.com/aws/aws-sdk-go-v2/aws"

	"lakefs-mount/internal/storage"
)

var _ storage.Addressed = (*backend)(nil)

// Endpoint knows that a bucket is outside the configured region only after a request to it.
func (b *backend) Endpoint() (storage.Endpoint, error) {
	c, err := b.root.connect()
	if err != nil {
		return storage.Endpoint{}, err
	}
	options := c.session.Load().Options()
	if region, isOther := c.regions.Load(b.root.bucket); isOther {
		options.Region = region.(string)
	}
	return storage.Endpoint{URL: aws.ToString(options.BaseEndpoint), Region: options.Region}, nil
}
