package s3

import (
	"net/http"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
)

// session is an SDK client with one loading of the credentials. The SDK refreshes only credentials
// that state their expiry, and caches signing keys, so new credentials take a new client.
type session struct {
	*sdk.Client
	renewed time.Time // zero for the first session
}

// renew loads the credentials again if they may be why a request of a session has failed. It reports whether there is a newer session to try.
func (c *client) renew(failed *session, err error) bool {
	// Revoked credentials are denied, but so are many requests under a narrow policy.
	const deniedPause = time.Minute
	if !isCredentialsError(err) && !isDenied(err) {
		return false
	}
	c.renewing.Lock()
	defer c.renewing.Unlock()
	if c.session.Load() != failed {
		return true
	} else if isDenied(err) && time.Since(failed.renewed) < deniedPause {
		return false
	}
	settings, err := c.load()
	if err != nil {
		return false
	}
	next := c.newSession(settings.Credentials)
	next.renewed = time.Now()
	c.session.Store(next)
	return true
}

// isCredentialsError reports whether the credentials could not be loaded, or the server does not accept them.
func isCredentialsError(err error) bool {
	switch codeOf(err) {
	case "ExpiredToken", "ExpiredTokenException", "InvalidToken", "TokenRefreshRequired", "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidSecurity":
		return true
	}
	return statusOf(err) == http.StatusUnauthorized || strings.Contains(err.Error(), "get identity:") // the SDK has no type for that
}
