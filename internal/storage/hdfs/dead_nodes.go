package hdfs

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"strconv"
	"sync"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// deadNodes is the data nodes that have failed a write. The name node offers a dead
// node for ten more minutes, so on a small cluster every write would fail for that long.
type deadNodes struct {
	byAddress sync.Map
}

type deadNode struct {
	info  protoreflect.Message // a DatanodeInfoProto
	since time.Time
}

func (d *deadNodes) recent() (nodes []protoreflect.Message) {
	const avoidFor = 5 * time.Minute
	for _, each := range d.byAddress.Range {
		if node := each.(deadNode); time.Since(node.since) < avoidFor {
			nodes = append(nodes, node.info)
		}
	}
	return nodes
}

// findDeadNodes tries each data node of an upload's last block, since the library does not tell which one has failed.
func (c *conn) findDeadNodes(upload string) {
	reply, err := c.call("getBlockLocations", fields{"src": upload, "offset": uint64(0), "length": uint64(math.MaxInt64)})
	if err != nil {
		return
	}
	host := protoreflect.Name("ipAddr")
	if c.cluster.options.UseDatanodeHostname {
		host = "hostName"
	}
	var probes sync.WaitGroup
	nodes := get(reply, "locations", "lastBlock", "locs").List()
	for i := range nodes.Len() {
		node := nodes.Get(i).Message()
		address := net.JoinHostPort(get(node, "id", host).String(), strconv.FormatUint(get(node, "id", "xferPort").Uint(), 10))
		probes.Go(func() {
			if !isAlive(c.operation, address, c.cluster.timeout/4) && c.operation.Err() == nil {
				c.cluster.dead.byAddress.Store(address, deadNode{node, time.Now()})
			}
		})
	}
	probes.Wait()
}

// isAlive hangs up on a data node, and expects it to hang up too. The kernel accepts connections for a frozen one.
func isAlive(ctx context.Context, address string, timeout time.Duration) bool {
	socket, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer func() { _ = socket.Close() }()
	if err = errors.Join(socket.SetDeadline(time.Now().Add(timeout)), socket.(*net.TCPConn).CloseWrite()); err == nil {
		_, err = io.Copy(io.Discard, socket)
	}
	return err == nil
}

// addFirstBlock has the name node place a file's first block on other nodes than some. The library then
// asks for a block itself, which the name node takes for a repeat, and answers with the same block.
func (c *conn) addFirstBlock(upload string, id uint64, avoided []protoreflect.Message) error {
	_, err := c.call("addBlock", fields{"src": upload, "clientName": c.Name(), "fileId": id, "excludeNodes": avoided})
	if err != nil { // no other node may be left, while these may be back
		c.cluster.dead.byAddress.Clear()
	}
	return err
}
