package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
)

const (
	// framingBytes is more than a batch of one record takes besides the key, value and headers.
	framingBytes = 128
	// segmentBytes is small because only whole, closed segments are deleted or compacted.
	segmentBytes = 64 << 20
	// safeCopies lets a topic lose any one broker, and neither lose a commit nor stop taking them.
	safeCopies = 3
	// brokerTimeout is how long a broker may wait for its replicas or its controller.
	brokerTimeout = 10 * time.Second
)

// defaultConfig holds those of Kafka 4's defaults for a topic that matter here.
var defaultConfig = map[string]string{
	"max.message.bytes":              "1048588",
	"cleanup.policy":                 "delete",
	"retention.ms":                   "604800000",
	"delete.retention.ms":            "86400000",
	"message.timestamp.type":         "CreateTime",
	"message.timestamp.after.max.ms": "3600000",
}

func (c *client) Describe(ctx context.Context, topic string) (broker.Topic, error) {
	var described broker.Topic
	err := c.retry(ctx, func() error {
		found, err := c.layoutOf(ctx, topic, 0)
		if err != nil {
			return err
		}
		config, err := c.configOf(ctx, topic)
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			if c.cacheOf(topic).described.Load() == nil {
				c.logger.Warn("Kafka denied DescribeConfigs on a topic; assuming that it has Kafka's default settings", "topic", topic)
			}
			config, err = defaultConfig, nil
		}
		described = describe(found, config)
		return explain(err, fmt.Sprintf("reading the settings of topic %q", topic))
	})
	if err != nil {
		return broker.Topic{}, err
	}
	c.cacheOf(topic).described.Store(&described)
	return described, nil
}

// lastDescribed returns the description that the runtime is going by.
func (c *client) lastDescribed(ctx context.Context, topic string) (broker.Topic, error) {
	if described := c.cacheOf(topic).described.Load(); described != nil {
		return *described, nil
	}
	return c.Describe(ctx, topic)
}

func (c *client) configOf(ctx context.Context, topic string) (map[string]string, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}}
	response, err := ask[*kmsg.DescribeConfigsResponse](ctx, c.conn, request)
	if err != nil {
		return nil, err
	}
	if len(response.Resources) != 1 {
		return nil, errLeftOut
	}
	resource := response.Resources[0]
	config := map[string]string{"max.message.bytes": defaultConfig["max.message.bytes"]}
	for _, entry := range resource.Configs {
		if entry.Value != nil {
			config[entry.Name] = *entry.Value
		}
	}
	return config, codeError(resource.ErrorCode, resource.ErrorMessage)
}

func describe(found layout, config map[string]string) broker.Topic {
	// shortest returns the least of some limits, or 0 if there is none.
	shortest := func(names ...string) (least time.Duration) {
		for _, name := range names {
			n, err := strconv.ParseInt(config[name], 10, 64)
			if err != nil || n < 0 || n > math.MaxInt64/int64(time.Millisecond) {
				continue
			}
			if limit := time.Duration(max(n, 1)) * time.Millisecond; least == 0 || limit < least {
				least = limit
			}
		}
		return least
	}
	maxBatchBytes, _ := strconv.Atoi(config["max.message.bytes"])
	topic := broker.Topic{
		ID:             found.id,
		Partitions:     len(found.leaders),
		MaxRecordBytes: max(maxBatchBytes-framingBytes, 0),
		IsCompacted:    strings.Contains(config["cleanup.policy"], "compact"),
	}
	topic.IsTrimmed = strings.Contains(config["cleanup.policy"], "delete") && (isLimit(config["retention.ms"]) || isLimit(config["retention.bytes"]))
	if topic.IsCompacted {
		topic.TombstoneLife = shortest("delete.retention.ms")
		if topic.TombstoneLife == 0 {
			topic.TombstoneLife = math.MaxInt64
		}
	}
	if config["message.timestamp.type"] != "LogAppendTime" {
		ageLimits := []string{"message.timestamp.before.max.ms", "message.timestamp.difference.max.ms"}
		if strings.Contains(config["cleanup.policy"], "delete") {
			ageLimits = append(ageLimits, "retention.ms")
		}
		topic.MaxAge = shortest(ageLimits...)
		topic.MaxAhead = shortest("message.timestamp.after.max.ms", "message.timestamp.difference.max.ms")
	}
	return topic
}

func isLimit(setting string) bool {
	n, err := strconv.ParseInt(setting, 10, 64)
	return err == nil && n >= 0 && n < math.MaxInt64
}

func (c *client) Create(ctx context.Context, topic broker.NewTopic) error {
	err := c.retry(ctx, func() error {
		// Looking first lets a worker that may not create topics use those that were made for it.
		_, err := c.lookUp(ctx, topic.Name)
		if errors.Is(err, broker.ErrNoTopic) {
			c.cacheOf(topic.Name).described.Store(nil)
			err = c.create(ctx, topic)
		}
		return err
	})
	if err != nil {
		return err
	}
	// The topic is ready when each of its leaders answers for it.
	isUnready := func(err error) bool { return isTransient(err) || errors.Is(err, broker.ErrNoTopic) }
	return c.retryIf(ctx, isUnready, func() error {
		_, err := c.listOffsets(ctx, topic.Name, broker.Newest, 0)
		return err
	})
}

func (c *client) create(ctx context.Context, topic broker.NewTopic) error {
	wanted := kmsg.NewCreateTopicsRequestTopic()
	wanted.Topic, wanted.NumPartitions, wanted.ReplicationFactor = topic.Name, int32(topic.Partitions), int16(cmp.Or(c.settings.Replication, -1))
	set := func(name, value string) { setConfig(&wanted, name, value) }
	set("retention.ms", "-1")
	set("retention.bytes", "-1")
	set("message.timestamp.type", "CreateTime")
	set("segment.bytes", strconv.Itoa(max(segmentBytes, topic.MaxRecordBytes+framingBytes)))
	if topic.MaxRecordBytes > 0 {
		set("max.message.bytes", strconv.Itoa(topic.MaxRecordBytes+framingBytes))
	}
	if topic.IsCompacted {
		set("cleanup.policy", "compact")
		set("delete.retention.ms", strconv.FormatInt((24*time.Hour).Milliseconds(), 10))
	} else {
		set("cleanup.policy", "delete")
	}

	err := c.makeDurable(ctx, &wanted)
	if err == nil {
		_, err = c.askToCreate(ctx, wanted, false)
	}
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case errors.Is(err, kerr.InvalidReplicationFactor):
		return fmt.Errorf("creating topic %q: set kafka.replication to no more than the number of brokers: %w", topic.Name, err)
	}
	return explain(err, fmt.Sprintf("creating topic %q", topic.Name), onTopic("Create", topic.Name))
}

func setConfig(topic *kmsg.CreateTopicsRequestTopic, name, value string) {
	topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
}

// makeDurable overrides those of the brokers' defaults under which one broker's loss would lose
// commits. Kafka's own are a single copy, and an acknowledgement from a single copy.
func (c *client) makeDurable(ctx context.Context, wanted *kmsg.CreateTopicsRequestTopic) error {
	usual, err := c.askToCreate(ctx, *wanted, true)
	if err != nil {
		return err
	}
	if wanted.ReplicationFactor < 0 {
		listed, err := ask[*kmsg.MetadataResponse](ctx, c.conn, brokersRequest())
		if err != nil {
			return err
		}
		wanted.ReplicationFactor = max(usual.ReplicationFactor, int16(min(len(listed.Brokers), safeCopies)), 1)
	}
	config := map[string]string{}
	for _, entry := range usual.Configs {
		if entry.Value != nil {
			config[entry.Name] = *entry.Value
		}
	}
	switch inSync, _ := strconv.Atoi(config["min.insync.replicas"]); {
	case inSync > int(wanted.ReplicationFactor): // No write could succeed.
		setConfig(wanted, "min.insync.replicas", strconv.Itoa(int(wanted.ReplicationFactor)))
	case inSync < safeCopies-1 && wanted.ReplicationFactor >= safeCopies:
		setConfig(wanted, "min.insync.replicas", strconv.Itoa(safeCopies-1))
	}
	if config["unclean.leader.election.enable"] == "true" {
		setConfig(wanted, "unclean.leader.election.enable", "false")
	}
	return nil
}

// askToCreate returns what the topic is like, or in a trial would be.
func (c *client) askToCreate(ctx context.Context, wanted kmsg.CreateTopicsRequestTopic, isTrial bool) (*kmsg.CreateTopicsResponseTopic, error) {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics, request.TimeoutMillis, request.ValidateOnly = []kmsg.CreateTopicsRequestTopic{wanted}, millis(brokerTimeout), isTrial
	response, err := ask[*kmsg.CreateTopicsResponse](ctx, c.conn, request)
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 {
		return nil, errLeftOut
	}
	return &response.Topics[0], codeError(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage)
}
