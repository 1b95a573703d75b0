package cluster

import (
	"io"
	"net/http"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/manifest"
)

// newClient returns client-go's dynamic client with a [codec] in the place of its JSON serializer.
func newClient(config *rest.Config, transport http.RoundTripper) (*dynamic.DynamicClient, error) {
	config = dynamic.ConfigFor(config)

	format, _ := runtime.SerializerInfoForMediaType(config.NegotiatedSerializer.SupportedMediaTypes(), document.JSON)
	stream := *format.StreamSerializer
	format.Serializer, format.StreamSerializer, stream.Serializer = codec{format.Serializer}, &stream, codec{stream.Serializer}
	config.NegotiatedSerializer, config.GroupVersion = onlyFormat{config.NegotiatedSerializer, format}, nil

	client, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient(transport))

	return dynamic.New(client), err
}

type onlyFormat struct {
	runtime.NegotiatedSerializer

	format runtime.SerializerInfo
}

func (o onlyFormat) SupportedMediaTypes() []runtime.SerializerInfo {
	return []runtime.SerializerInfo{o.format}
}

// codec reads and writes objects in one pass, where client-go's serializer takes up to eight for an event of a watch.
// It leaves lists, options and refusals to that one.
type codec struct{ runtime.Serializer }

func (c codec) Encode(value runtime.Object, to io.Writer) error {
	object, is := value.(*manifest.Object)
	if !is {
		return c.Serializer.Encode(value, to)
	}

	encoded, err := document.Encode(object.Object)
	if err == nil {
		_, err = to.Write(encoded)
	}

	return err
}

func (c codec) Decode(
	data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	if event, is := into.(*metav1.WatchEvent); is {
		event.Type, event.Object.Raw = gjson.GetBytes(data, "type").Str, []byte(gjson.GetBytes(data, "object").Raw)

		return event, defaults, nil
	}

	object, is := into.(*manifest.Object)
	if into == nil {
		object, is = &manifest.Object{}, true
	}

	if is {
		if tree, err := document.ReadTree(data); err == nil && tree["kind"] != nil && tree["kind"] != "Status" {
			object.Object = tree

			return object, new(object.GroupVersionKind()), nil
		}
	}

	return c.Serializer.Decode(data, defaults, into)
}
