package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	client "github.com/colinmarc/hdfs/v2"

	"lakefs-mount/internal/base/metrics"
	"lakefs-mount/internal/storage/retry"
)

var (
	requestTime = metrics.NewHistogram("hdfs_request_duration_seconds", "The time of each attempt at an operation on HDFS.", "operation")
	failures    = metrics.NewCounter("hdfs_failures_total", "Attempts that got no answer, or a passing error of the cluster.", "operation")
	transferred = metrics.NewCounter("hdfs_bytes_total", "Bytes of files that were fetched from HDFS or sent there.", "direction")
)

// cluster is the connections to one name service or name node, which the whole process shares.
type cluster struct {
	settings
	nameNodes   []string
	timeout     time.Duration
	login       login
	dead        deadNodes
	hasAnswered atomic.Bool

	mutex  sync.Mutex
	active string // the name node that is known to be active, or ""
	idle   []*conn
}

var clusters sync.Map // by host

func clusterAt(host string) (*cluster, error) {
	found, isKnown := clusters.Load(host)
	if !isKnown {
		conf, err := fromEnvironment()
		if err != nil {
			return nil, err
		}
		made, err := newCluster(conf, host)
		if err != nil {
			return nil, err
		}
		found, _ = clusters.LoadOrStore(host, made)
	}
	return found.(*cluster), nil
}

func newCluster(conf config, host string) (c *cluster, err error) {
	c = &cluster{nameNodes: conf.nameNodes(host)}
	if c.settings, err = conf.settings(); err == nil {
		c.timeout, err = retry.Timeout()
	}
	return c, err
}

// CloseIdleConnections closes the process's connections to HDFS that no request is using.
func CloseIdleConnections() {
	for _, each := range clusters.Range {
		each.(*cluster).forget()
	}
}

// try makes one attempt at some requests. A failure that may pass is a retry.Transient.
func (cl *cluster) try(ctx context.Context, action, url string, requests func(*conn) error) error {
	defer requestTime.Since(time.Now(), action)
	c, err := cl.take(ctx)
	if err == nil {
		cl.hasAnswered.Store(true)
		if isIntact := c.run(ctx, func() { err = requests(c) }); isIntact && !isTransient(err) {
			cl.put(c)
		} else {
			c.close()
		}
	}
	if own, isFinal := errors.AsType[final](err); err == nil || isFinal {
		return own.error
	} else if ctx.Err() != nil {
		return ctx.Err()
	} else if !isTransient(err) {
		return cl.explain(action, url, err)
	}
	failures.Add(1, action)
	cl.forget()
	budget := cl.timeout
	if !cl.hasAnswered.Load() { // a cluster that has never answered is more likely a wrong address than a passing fault
		budget = min(budget, retry.RestartTime)
	}
	return retry.Transient{Err: cl.explain(action, url, err), Budget: budget}
}

// take returns a connection to the active name node. Unless that is known, it asks all name nodes at once,
// so that a dead machine costs no timeout.
func (cl *cluster) take(ctx context.Context) (*conn, error) {
	cl.mutex.Lock()
	addresses := cl.nameNodes
	if last := len(cl.idle) - 1; last >= 0 {
		defer cl.mutex.Unlock()
		c := cl.idle[last]
		cl.idle = cl.idle[:last]
		c.expiry.Stop()
		return c, nil
	} else if cl.active != "" {
		addresses = []string{cl.active}
	}
	cl.mutex.Unlock()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found, failed := make(chan *conn), make(chan error, len(addresses))
	for _, address := range addresses {
		go func() {
			c, err := cl.dial(ctx, address)
			if err != nil {
				failed <- err
				return
			}
			select {
			case found <- c:
			case <-ctx.Done():
				c.close()
			}
		}()
	}
	var cause error
	for range addresses {
		select {
		case c := <-found:
			cl.mutex.Lock()
			defer cl.mutex.Unlock()
			cl.active = c.address
			return c, nil
		case err := <-failed:
			if cause == nil || !isTransient(err) { // a refusal says more than a standby does
				cause = err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, cause
}

// put keeps a connection for a few seconds. That is short, since each one renews its lease every second.
func (cl *cluster) put(c *conn) {
	const idleTime = 5 * time.Second
	cl.mutex.Lock()
	defer cl.mutex.Unlock()
	cl.idle = append(cl.idle, c)
	c.expiry = time.AfterFunc(idleTime, func() {
		cl.mutex.Lock()
		defer cl.mutex.Unlock()
		if i := slices.Index(cl.idle, c); i >= 0 {
			cl.idle = slices.Delete(cl.idle, i, i+1)
			c.close()
		}
	})
}

// forget closes the idle connections, and makes the next request look for the active name node.
func (cl *cluster) forget() {
	cl.mutex.Lock()
	defer cl.mutex.Unlock()
	for _, c := range cl.idle {
		c.expiry.Stop()
		c.close()
	}
	cl.idle, cl.active = nil, ""
}

// conn is a client of one name node. One operation uses it at a time, since the library makes one call
// at a time, caches without a lock, and can be interrupted only by closing its sockets.
type conn struct {
	*client.Client
	cluster  *cluster
	address  string
	defaults client.ServerDefaults
	expiry   *time.Timer // while it is idle

	hangUp    context.CancelFunc // closes the socket to the name node
	operation context.Context    // the sockets to data nodes close when it ends
	dials     int                // to data nodes, since a byte last arrived or left
}

// dial connects to a name node, and fails if that is a standby.
func (cl *cluster) dial(ctx context.Context, address string) (_ *conn, err error) {
	life, hangUp := context.WithCancel(context.Background())
	c, options := &conn{cluster: cl, address: address, hangUp: hangUp}, cl.options
	options.Addresses, options.DatanodeDialFunc = []string{address}, c.dialDataNode
	options.NamenodeDialFunc = func(_ context.Context, _, address string) (net.Conn, error) { return cl.socket(life, address) }
	if cl.hasKerberos {
		if options.KerberosClient, err = cl.login.current(); err != nil {
			hangUp()
			return nil, loginError{err}
		}
	}
	isIntact := c.run(ctx, func() {
		if c.Client, err = client.NewClient(options); err == nil {
			c.defaults, err = c.ServerDefaults()
		}
	})
	if err != nil || !isIntact {
		c.close()
		return nil, cmp.Or(err, ctx.Err())
	}
	return c, nil
}

// socket opens a socket that closes when ctx ends, and fails when it stalls.
func (cl *cluster) socket(ctx context.Context, address string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: cl.timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	return retry.Watch(socket, cl.timeout), nil
}

// dialDataNode ends the library's endless reconnecting to a data node that hangs up without sending a byte.
func (c *conn) dialDataNode(_ context.Context, _, address string) (net.Conn, error) {
	const maxDials = 16
	if c.dials++; c.dials > maxDials {
		return nil, fmt.Errorf("the data node at %s keeps hanging up", address)
	}
	return c.cluster.socket(c.operation, address)
}

// run calls do, and interrupts it if ctx ends. It reports whether the connection can still be used.
func (c *conn) run(ctx context.Context, do func()) (isIntact bool) {
	operation, end := context.WithCancel(ctx)
	defer end()
	c.operation, c.dials = operation, 0
	stop := context.AfterFunc(ctx, c.hangUp)
	do()
	return stop()
}

func (c *conn) close() {
	if c.hangUp(); c.Client != nil {
		_ = c.Close()
	}
}
