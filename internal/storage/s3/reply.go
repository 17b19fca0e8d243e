package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"lakefs-mount/internal/storage"
)

// errNotS3 marks a reply that reports success but lacks what S3 would have put in it, such as the reply of a web server or a proxy.
var errNotS3 = errors.New("the reply is not that of an S3 server")

const requestIDHeader = "X-Amz-Request-Id"

// checkReplies makes a client check every successful reply. The SDK takes any 2xx status, and leaves missing fields empty.
func checkReplies(stack *middleware.Stack) error {
	check := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleInitialize(ctx, in)
		if err != nil {
			return out, metadata, err
		}
		raw, _ := awsmiddleware.GetRawResponse(metadata).(*smithyhttp.Response)
		if defect := defectOf(in.Parameters, out.Result, raw); defect != "" {
			err = fmt.Errorf("%w, as it has %s", errNotS3, defect)
		}
		if object, is := out.Result.(*sdk.GetObjectOutput); is {
			if wanted := in.Parameters.(*sdk.GetObjectInput).IfMatch; err == nil && wanted != nil && bareTag(*wanted) != bareTag(*object.ETag) {
				err = errReplaced // the server has ignored If-Match
			}
			if err != nil {
				_ = object.Body.Close()
			}
		}
		return out, metadata, err
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("CheckReply", check), middleware.After)
}

var errReplaced = errors.New("it was replaced while it was read")

func bareTag(etag string) string { return strings.Trim(strings.TrimPrefix(etag, "W/"), `"`) }

// defectOf says what is wrong with the reply to a request, or returns "".
func defectOf(request, reply any, raw *smithyhttp.Response) string {
	need := func(field *string, name string) string {
		if aws.ToString(field) == "" {
			return "no " + name
		}
		return ""
	}
	switch reply := reply.(type) {
	case *sdk.ListObjectsV2Output:
		return defectOfListing(reply, aws.ToString(request.(*sdk.ListObjectsV2Input).Prefix))
	case *sdk.ListMultipartUploadsOutput:
		if reply.IsTruncated == nil {
			return "no list of uploads"
		}
	case *sdk.HeadObjectOutput:
		if reply.ContentLength == nil {
			return "no Content-Length"
		}
		return need(reply.ETag, "ETag")
	case *sdk.GetObjectOutput:
		return need(reply.ETag, "ETag")
	case *sdk.PutObjectOutput:
		return need(reply.ETag, "ETag")
	case *sdk.CreateMultipartUploadOutput:
		return need(reply.UploadId, "UploadId")
	case *sdk.UploadPartOutput:
		return need(reply.ETag, "ETag")
	case *sdk.CompleteMultipartUploadOutput:
		return need(reply.ETag, "ETag")
	case *sdk.DeleteObjectOutput, *sdk.AbortMultipartUploadOutput:
		if raw.StatusCode != http.StatusNoContent && raw.Header.Get(requestIDHeader) == "" {
			return fmt.Sprintf("the status %d for a delete", raw.StatusCode)
		}
	}
	return ""
}

func defectOfListing(page *sdk.ListObjectsV2Output, prefix string) string {
	if page.Name == nil || page.IsTruncated == nil {
		return "no listing"
	}
	for _, object := range page.Contents {
		if object.Key == nil || !strings.HasPrefix(*object.Key, prefix) {
			return "keys that were not asked for"
		}
	}
	for _, folder := range page.CommonPrefixes {
		if !strings.HasPrefix(aws.ToString(folder.Prefix), prefix) {
			return "folders that were not asked for"
		}
	}
	return ""
}

// replyOf returns the server's reply that an error stands for, or nil.
func replyOf(err error) *http.Response {
	if failed, is := errors.AsType[*smithyhttp.ResponseError](err); is && failed.Response != nil {
		return failed.Response.Response
	}
	return nil
}

// saysMissing reports whether an error is S3's own word that a key does not exist. A web server's 404 is not.
func saysMissing(err error) bool {
	const withoutBody = "NotFound" // the SDK makes this code of the status
	return codeOf(err) == "NoSuchKey" || codeOf(err) == withoutBody && replyOf(err).Header.Get(requestIDHeader) != ""
}

// isDenied reports whether a policy has refused a request whose credentials were valid.
func isDenied(err error) bool { return codeOf(err) == "AccessDenied" }

// ignoring returns nil for an error that has one of the codes.
func ignoring(err error, codes ...string) error {
	if slices.Contains(codes, codeOf(err)) {
		return nil
	}
	return err
}

func statusOf(err error) int {
	if reply := replyOf(err); reply != nil {
		return reply.StatusCode
	}
	return 0
}

func codeOf(err error) string {
	if refusal, is := errors.AsType[smithy.APIError](err); is {
		return refusal.ErrorCode()
	}
	return ""
}

func isTransient(err error) bool {
	switch status := statusOf(err); {
	case status == http.StatusTooManyRequests, codeOf(err) == "ConditionalRequestConflict", errors.Is(err, errBrokenBody), errors.Is(err, errNotS3):
		return true
	case status/100 == 2: // the rest of the reply was lost, or held an error
		return true
	case status/100 == 4 && isCredentialsError(err): // the SDK would retry, but the credentials have been loaded again already
		return false
	}
	return awsretry.IsErrorRetryables(awsretry.DefaultRetryables).IsErrorRetryable(err).Bool()
}

// explain turns the SDK's error into a message for the user, with the way out.
func (c *client) explain(action string, l location, err error) error {
	status, code, cause := statusOf(err), codeOf(err), err
	if operation, is := errors.AsType[*smithy.OperationError](err); is {
		cause = operation.Err
	}
	if sending, is := errors.AsType[*url.Error](err); is {
		cause = sending.Err
	} else if refusal, is := errors.AsType[smithy.APIError](err); is {
		cause = refusal
	}
	wayOut := "check the server, the network and AWS_ENDPOINT_URL, and try again"
	switch {
	case code == "NoSuchBucket":
		return storage.Unavailable("%s has no bucket %q; make it, or check the name and AWS_ENDPOINT_URL", c.server, l.bucket)
	case code == "NoSuchKey" || action == "read" && saysMissing(err):
		return l.missing(action)
	case code == "RequestTimeTooSkewed":
		wayOut = "set this machine's clock"
	case status == http.StatusForbidden || isCredentialsError(err):
		wayOut = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and what they allow, and this machine's clock"
	}
	if status == 0 {
		return storage.Unavailable("cannot %s %s at %s: %v; %s", action, l, strings.TrimPrefix(c.server, "the S3 server at "), cause, wayOut)
	}
	explained := storage.Unavailable("cannot %s %s: %s answers %d (%.300v); %s", action, l, c.server, status, cause.Error(), wayOut)
	if isDenied(err) {
		return denied{explained}
	}
	return explained
}

// denied is the error of a request that a policy has refused.
type denied struct{ error }

func (d denied) Unwrap() error { return d.error }

func (l location) missing(action string) error {
	return &fs.PathError{Op: action, Path: l.String(), Err: fs.ErrNotExist}
}

// isCredentialsError reports whether the credentials could not be loaded, or the server does not accept them.
func isCredentialsError(err error) bool {
	switch codeOf(err) {
	case "ExpiredToken", "ExpiredTokenException", "InvalidToken", "TokenRefreshRequired", "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidSecurity":
		return true
	}
	return statusOf(err) == http.StatusUnauthorized || strings.Contains(err.Error(), "get identity:") // the SDK has no type for that
}
