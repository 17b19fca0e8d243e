package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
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
