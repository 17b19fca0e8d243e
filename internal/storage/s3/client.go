package s3

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"golang.org/x/sync/singleflight"

	"lakefs-mount/internal/base/metrics"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/retry"
)

var (
	requestTime = metrics.NewHistogram("s3_request_duration_seconds", "The time of each attempt at a request to S3.", "operation")
	failures    = metrics.NewCounter("s3_failures_total", "Attempts that got no answer, or an error of the server.", "operation")
	transferred = metrics.NewCounter("s3_bytes_total", "Bytes of objects that were fetched from S3 or sent there.", "direction")
)

// client is the connection to one server, which the whole process shares.
type client struct {
	server      string // for messages
	timeout     time.Duration
	regions     sync.Map // by bucket, for buckets outside the configured region
	hasAnswered atomic.Bool

	settings aws.Config // as they were at the start
	load     func() (aws.Config, error)
	session  atomic.Pointer[session]
	renewing sync.Mutex

	probed  sync.Map // the kinds of conditional write that have passed checkConditional
	probing singleflight.Group
}

var fromEnvironment = sync.OnceValues(func() (*client, error) {
	timeout, err := retry.Timeout()
	if err != nil {
		return nil, err
	}
	return newClient(timeout)
})

var newestHTTPClient atomic.Pointer[http.Client]

// CloseIdleConnections closes the process's connections to S3 that no request is using.
func CloseIdleConnections() {
	if c := newestHTTPClient.Load(); c != nil {
		c.CloseIdleConnections()
	}
}

func newClient(timeout time.Duration, more ...func(*config.LoadOptions) error) (*client, error) {
	c := &client{server: "Amazon S3", timeout: timeout}
	more = append(more, config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{}), config.WithHTTPClient(newHTTPClient(timeout)))
	c.load = func() (aws.Config, error) { return config.LoadDefaultConfig(context.Background(), more...) }
	settings, err := c.load()
	if err != nil {
		return nil, storage.Unavailable("the settings for S3 cannot be read: %v; check the AWS_ variables and ~/.aws", err)
	}
	// The SDK's HTTP client cannot close its idle connections. This copy has its settings and redirect rules, and a transport that can.
	built := settings.HTTPClient.(*awshttp.BuildableClient)
	httpClient := built.Freeze().(*http.Client)
	httpClient.Transport, settings.HTTPClient = built.GetTransport(), httpClient
	newestHTTPClient.Store(httpClient)
	c.settings = settings
	c.session.Store(c.newSession(settings.Credentials))
	if base := c.session.Load().Options().BaseEndpoint; base != nil {
		endpoint, _ := url.Parse(*base)
		if endpoint == nil || endpoint.Host == "" || endpoint.User != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
			return nil, storage.Unavailable("AWS_ENDPOINT_URL must be like https://host:port, with no user or password in it")
		}
		c.server = "the S3 server at " + endpoint.Host
	}
	return c, nil
}

func (c *client) newSession(credentials aws.CredentialsProvider) *session {
	return &session{Client: sdk.NewFromConfig(c.settings, func(o *sdk.Options) {
		o.Credentials, o.UsePathStyle, o.APIOptions = credentials, o.BaseEndpoint != nil, append(o.APIOptions, checkReplies)
		o.Retryer = aws.NopRetryer{} // package retry says why
		// Not every server knows the newer checksums. Uploads have a digest, and the lake's files have their own checksums.
		o.RequestChecksumCalculation, o.ResponseChecksumValidation = aws.RequestChecksumCalculationWhenRequired, aws.ResponseChecksumValidationWhenRequired
	})}
}

func newHTTPClient(timeout time.Duration) *awshttp.BuildableClient {
	return awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		dialer := net.Dialer{Timeout: timeout}
		t.MaxIdleConnsPerHost, t.IdleConnTimeout, t.DisableCompression = 64, timeout/2, true
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return retry.Watch(conn, timeout), nil
		}
	})
}

// call is one attempt at a request.
type call struct {
	*session
	ctx     context.Context
	bucket  *string
	key     *string
	options func(*sdk.Options)
}

// final wraps an error that is not the server's. It ends the request, and is returned as it is.
type final struct{ error }

// do makes a request, and repeats it while it fails in a way that may pass.
func (l location) do(ctx context.Context, action string, request func(call) error) error {
	return retry.Do(ctx, func(ctx context.Context) error { return l.try(ctx, action, request) })
}

// try makes one attempt at a request, and a second if the credentials had to be loaded again.
// A failure that may pass is a retry.Transient.
func (l location) try(ctx context.Context, action string, request func(call) error) error {
	c, err := l.connect()
	if err != nil {
		return err
	}
	options := func(o *sdk.Options) {
		if region, isOther := c.regions.Load(l.bucket); isOther {
			o.Region = region.(string)
		}
	}
	for hasRenewed := false; ; hasRenewed = true {
		began, used := time.Now(), c.session.Load()
		err := request(call{used, ctx, &l.bucket, &l.key, options})
		own, isFinal := errors.AsType[final](err)
		if requestTime.Since(began, action); err != nil && statusOf(err)/100 != 4 && !isFinal {
			failures.Add(1, action)
		}
		if err == nil || statusOf(err) != 0 || errors.Is(err, errBrokenBody) {
			c.hasAnswered.Store(true)
		}
		switch {
		case err == nil || isFinal:
			return own.error
		case c.learnRegion(l.bucket, err):
		case !hasRenewed && c.renew(used, err):
			continue
		case action == "read" && isDenied(err) && l.isUnlisted(ctx):
			return l.missing(action)
		case !isTransient(err):
			return cmp.Or(ctx.Err(), c.explain(action, l, err))
		}
		budget := c.timeout
		if !c.hasAnswered.Load() { // a server that has never answered is more likely a wrong address than a passing fault
			budget = min(budget, retry.RestartTime)
		}
		return retry.Transient{Err: c.explain(action, l, err), Budget: budget}
	}
}

const regionHeader = "X-Amz-Bucket-Region"

// learnRegion notes the bucket's region if a refusal names it, and reports whether the request is worth repeating there.
func (c *client) learnRegion(bucket string, err error) bool {
	if status := statusOf(err); status != http.StatusMovedPermanently && status != http.StatusBadRequest {
		return false
	}
	region := replyOf(err).Header.Get(regionHeader)
	if region == "" || region == c.session.Load().Options().Region {
		return false
	}
	was, _ := c.regions.Swap(bucket, region)
	return was != region || statusOf(err) == http.StatusMovedPermanently
}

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
