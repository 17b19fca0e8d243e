package hdfs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	client "github.com/colinmarc/hdfs/v2"

	"lakefs-mount/internal/storage"
)

// final wraps an error that is not the cluster's. It ends the request, and is returned as it is.
type final struct{ error }

// unsupported returns a failure that no repeat can cure, with its way out.
func unsupported(format string, args ...any) error {
	return final{storage.Unavailable(format, args...)}
}

// loginError is a failure to get Kerberos credentials.
type loginError struct{ error }

// exceptionOf returns the name, without its package, of the Java exception with which a name node has answered, or "".
func exceptionOf(err error) string {
	if answer, is := errors.AsType[remoteError](err); is {
		return strings.TrimPrefix(path.Ext(answer.Exception()), ".")
	}
	return ""
}

type remoteError interface {
	error
	client.Error
}

// isMissing and isDenied also know the errors into which the library turns some exceptions.
func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || exceptionOf(err) == "FileNotFoundException"
}

func isDenied(err error) bool {
	return errors.Is(err, fs.ErrPermission) || exceptionOf(err) == "AccessControlException"
}

// isBelowFile reports whether a folder of the path is a file. Some calls report that as a denial.
func isBelowFile(err error) bool {
	answer, is := errors.AsType[remoteError](err)
	return is && (exceptionOf(err) == "ParentNotDirectoryException" || strings.Contains(answer.Message(), " (is not a directory)"))
}

// isKerberos reports whether authentication has failed. The library keeps only the text of a failed handshake.
func isKerberos(err error) bool {
	return errors.As(err, new(loginError)) || strings.Contains(err.Error(), "SASL handshake")
}

func isTransient(err error) bool {
	if err == nil || errors.As(err, new(final)) || isMissing(err) || isDenied(err) || errors.Is(err, fs.ErrInvalid) {
		return false
	}
	switch exceptionOf(err) {
	case "": // there was no answer
		text := err.Error()
		return !isKerberos(err) || strings.Contains(text, "Networking_Error") || strings.Contains(text, " tcp ") || strings.HasSuffix(text, "EOF")
	case "IOException", // such as that no data node has registered yet
		"RetriableException", "SafeModeException", "NotReplicatedYetException", "LeaseExpiredException", "ObserverRetryOnActiveException":
		return true
	}
	return false
}

// explain turns the library's error into a message for the user, with the way out.
func (cl *cluster) explain(action, url string, err error) error {
	if isBelowFile(err) && action == "write" {
		return fmt.Errorf("cannot write %s: one of its folders is a file; choose another place", url)
	} else if isMissing(err) || isBelowFile(err) {
		return &fs.PathError{Op: action, Path: url, Err: fs.ErrNotExist}
	}
	cause := err.Error()
	if answer, is := errors.AsType[remoteError](err); is {
		cause, _, _ = strings.Cut(answer.Message(), "\n") // a stack trace follows
	} else if ofPath, is := errors.AsType[*fs.PathError](err); is {
		cause = ofPath.Err.Error()
	}
	wayOut := "check the cluster, the network and HADOOP_CONF_DIR, and try again"
	switch {
	case isKerberos(err):
		wayOut = kerberosWayOut
	case isDenied(err) && cl.hasKerberos:
		wayOut = "check what the folder allows your Kerberos principal"
	case isDenied(err):
		wayOut = "check what the folder allows the user " + cl.options.User + ", or set HADOOP_USER_NAME"
	case !cl.hasKerberos && strings.HasSuffix(cause, "unexpected sequence number"): // the library's view of a refused connection
		cause, wayOut = "the name node refuses the connection", "if the cluster has Kerberos, set HADOOP_CONF_DIR to its configuration"
	case strings.Contains(cause, "StandbyException"):
		cause, wayOut = "no name node is active", "try again, and if the cluster has several, name their service in the URL and set HADOOP_CONF_DIR"
	}
	cause = strings.TrimPrefix(cause, "no available namenodes: ")
	return storage.Unavailable("cannot %s %s: %.400s; %s", action, url, cause, wayOut)
}
