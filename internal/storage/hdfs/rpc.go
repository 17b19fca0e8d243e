package hdfs

import (
	"io/fs"
	"reflect"
	"strings"

	client "github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// fields are the values of a request, by their names in Hadoop's ClientNamenodeProtocol.proto.
type fields map[protoreflect.Name]any

// call makes any call of the name node's protocol on the library's connection, which it reaches through an unexported field.
// The library's own methods lack a rename that replaces nothing, without which two writers could both commit one version of a
// Delta table. They also cannot list from a name on, or avoid a dead data node. The tests fail if an upgrade moves the field.
func (c *conn) call(method string, values fields) (reply protoreflect.Message, err error) {
	type executor interface {
		Execute(method string, request, reply proto.Message) error
	}
	field := reflect.ValueOf(c.Client).Elem().FieldByName("namenode")
	connection := reflect.NewAt(field.Type().Elem(), field.UnsafePointer()).Interface().(executor)
	request, reply := newMessage(method, "Request"), newMessage(method, "Response")
	set(request, values)
	return reply, connection.Execute(method, request.Interface(), reply.Interface())
}

func set(message protoreflect.Message, values fields) {
	for name, value := range values {
		field := message.Descriptor().Fields().ByName(name)
		switch value := value.(type) {
		case fields:
			set(message.Mutable(field).Message(), value)
		case []protoreflect.Message:
			for _, each := range value {
				message.Mutable(field).List().Append(protoreflect.ValueOf(each))
			}
		default:
			message.Set(field, protoreflect.ValueOf(value))
		}
	}
}

func newMessage(method, kind string) protoreflect.Message {
	name := "hadoop.hdfs." + strings.ToUpper(method[:1]) + method[1:] + kind + "Proto"
	found, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName(name))
	if err != nil {
		panic(err)
	}
	return found.New()
}

// get returns the value at a path of fields. An absent message is not IsValid.
func get(message protoreflect.Message, names ...protoreflect.Name) protoreflect.Value {
	value := protoreflect.ValueOf(message)
	for _, name := range names {
		value = value.Message().Get(value.Message().Descriptor().Fields().ByName(name))
	}
	return value
}

func (c *conn) stat(file string) (*client.FileStatus, error) {
	reply, err := c.call("getFileInfo", fields{"src": file})
	if err != nil {
		return nil, err
	} else if status := get(reply, "fs").Message(); status.IsValid() {
		return status.Interface().(*client.FileStatus), nil
	}
	return nil, fs.ErrNotExist
}

func isFolder(status *client.FileStatus) bool { return status.GetFileType().String() == "IS_DIR" }

// listPage returns the next entries of a folder after a name, in order. For a file, it returns one entry with no name.
func (c *conn) listPage(folder, after string) (page []*client.FileStatus, isLast bool, _ error) {
	reply, err := c.call("getListing", fields{"src": folder, "startAfter": []byte(after), "needLocation": false})
	if err != nil {
		return nil, false, err
	}
	listing := get(reply, "dirList").Message()
	if !listing.IsValid() {
		return nil, false, fs.ErrNotExist
	}
	entries := get(listing, "partialListing").List()
	for i := range entries.Len() {
		page = append(page, entries.Get(i).Message().Interface().(*client.FileStatus))
	}
	return page, len(page) == 0 || get(listing, "remainingEntries").Uint() == 0, nil
}

// makeFolder makes a folder and its missing parents. Under a default ACL, the name node ignores the umask.
func (c *conn) makeFolder(folder string, mode, umask fs.FileMode) error {
	_, err := c.call("mkdirs", fields{
		"src": folder, "createParent": true, "masked": fields{"perm": uint32(mode &^ umask)}, "unmasked": fields{"perm": uint32(mode)},
	})
	return err
}

func (c *conn) rename(from, to string, replaces bool) error {
	_, err := c.call("rename2", fields{"src": from, "dst": to, "overwriteDest": replaces})
	return err
}

// remove deletes a file or an empty folder, if there is one.
func (c *conn) remove(file string) error {
	_, err := c.call("delete", fields{"src": file, "recursive": false})
	if exceptionOf(err) == "PathIsNotEmptyDirectoryException" {
		return nil
	}
	return err
}
