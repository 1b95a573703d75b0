package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/decklog/decklog/tests/servers"
)

const (
	// protobufFirst is what client-go's typed clients accept, so a server may reply with either.
	protobufFirst = runtime.ContentTypeProtobuf + ", " + runtime.ContentTypeJSON

	configMapsPath = "/api/v1/namespaces/default/configmaps"
)

func (t *target) configMaps() int { return t.objects / 2 }

func (t *target) storeConfigMaps(ctx context.Context) (timing, error) {
	return t.once(ctx, "ConfigMaps", t.protobufCreates(configMapsPath, func(i int) runtime.Object {
		return &corev1.ConfigMap{TypeMeta: coreType("ConfigMap"), ObjectMeta: settingsMetadata(i), Data: settingsData[string](i)}
	}))
}

func (t *target) configMapCreateRate(ctx context.Context) (float64, error) {
	return rate(t.storeConfigMaps(ctx))
}

func (t *target) secretCreateRate(ctx context.Context) (float64, error) {
	return rate(t.drive(ctx, t.protobufCreates("/api/v1/namespaces/default/secrets", func(i int) runtime.Object {
		return &corev1.Secret{TypeMeta: coreType("Secret"), ObjectMeta: settingsMetadata(i), Data: settingsData[[]byte](i)}
	})))
}

func (t *target) protobufCreates(collection string, build func(int) runtime.Object) load {
	return creates(t.configMaps(), func(i int) servers.Request {
		var encoded bytes.Buffer
		// Encoding takes the kind from the object, and so needs no scheme.
		if err := protobuf.NewSerializer(nil, nil).Encode(build(i), &encoded); err != nil {
			log.Panicln("encode a built-in kind:", err)
		}
		request := post(collection, encoded.Bytes())
		request.ContentType, request.Accept = runtime.ContentTypeProtobuf, protobufFirst
		return request
	}).showing(applicationName)
}

func protobufGet(path string) servers.Request {
	request := get(path)
	request.Accept = protobufFirst
	return request
}

func (t *target) protobufGetRate(ctx context.Context) (float64, error) {
	if _, err := t.storeConfigMaps(ctx); err != nil {
		return 0, err
	}
	gets := t.getsOf(t.configMaps(), func(i int) servers.Request {
		return protobufGet(configMapsPath + "/" + applicationName(i))
	})
	return rate(t.drive(ctx, gets))
}

func (t *target) protobufListMedian(ctx context.Context) (float64, error) {
	if _, err := t.storeConfigMaps(ctx); err != nil {
		return 0, err
	}
	request := protobufGet(configMapsPath)
	return t.readMedian(ctx, read{request: request, repeats: fullLists, check: func(reply []byte) error {
		var list corev1.ConfigMapList
		if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), reply, &list); err != nil {
			return fmt.Errorf("decode the reply: %w", err)
		}
		return expectCount(len(list.Items), t.configMaps())
	}})
}

func (t *target) protobufDeliveryRate(ctx context.Context) (float64, error) {
	if _, err := t.storeConfigMaps(ctx); err != nil {
		return 0, err
	}
	patches := t.changes(watchedPatches, func(i int, revision string) servers.Request {
		return mergePatch(configMapsPath+"/"+applicationName(i%t.configMaps()), fmt.Sprintf(`{"data":{"revision":%q}}`, revision))
	})
	return t.deliveryRateOf(ctx, patches, everyChange(protobufGet(configMapsPath)))
}

// versionInProtobuf returns the resourceVersion of the ConfigMap in a watch event.
func versionInProtobuf(encoded []byte) (string, error) {
	var (
		event  metav1.WatchEvent
		object corev1.ConfigMap
	)
	if err := event.Unmarshal(encoded); err != nil {
		return "", fmt.Errorf("decode a watch event: %w", err)
	}
	if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), event.Object.Raw, &object); err != nil {
		return "", fmt.Errorf("decode a watch event's object: %w", err)
	}
	return object.ResourceVersion, nil
}

func coreType(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

func settingsMetadata(i int) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: applicationName(i), Labels: map[string]string{"shard": strconv.Itoa(i % shards)}}
}

// settingsData returns 2 KB in eight keys.
func settingsData[Value string | []byte](i int) map[string]Value {
	data := map[string]Value{}
	for key := range 8 {
		data["setting-"+strconv.Itoa(key)] = Value(digest(i, 4*key) + digest(i, 4*key+1) + digest(i, 4*key+2) + digest(i, 4*key+3))
	}
	return data
}
