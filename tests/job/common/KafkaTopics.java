package dev.weir.job;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ExecutionException;
import java.util.function.LongConsumer;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Real Kafka topics: their producer, and Flink's own connector to read them. */
final class KafkaTopics {
  private static final long LATE_MS = 60_000;

  private KafkaTopics() {}

  static List<TopicPartition> partitions(Spec.Input input) {
    List<TopicPartition> partitions = new ArrayList<>();
    input.topics.forEach(
        (topic, weights) -> {
          for (int partition = 0; partition < weights.length; partition++) {
            partitions.add(new TopicPartition(topic, partition));
          }
        });
    return partitions;
  }

  /** Creates the topics, and returns what sends the record with a given number. */
  static LongConsumer create(Spec.Vertex vertex) throws ExecutionException, InterruptedException {
    Spec.Input input = vertex.source;
    try (Admin admin = Admin.create(Map.<String, Object>of("bootstrap.servers", input.broker))) {
      List<NewTopic> topics = new ArrayList<>();
      input.topics.forEach(
          (topic, weights) -> topics.add(new NewTopic(topic, weights.length, (short) 1)));
      admin.createTopics(topics).all().get();
    }
    List<TopicPartition> turns = new ArrayList<>();
    for (TopicPartition partition : partitions(input)) {
      int weight = input.topics.get(partition.topic())[partition.partition()];
      turns.addAll(Collections.nCopies(weight, partition));
    }
    Map<String, Object> config = new HashMap<>();
    config.put("bootstrap.servers", input.broker);
    config.put("linger.ms", input.lingerMs);
    // A new partition may refuse its first batch. If it has taken the second, the first is lost.
    config.put("max.in.flight.requests.per.connection", 1);
    var producer =
        new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
    long start = System.currentTimeMillis();
    return number -> {
      TopicPartition target = turns.get((int) (number % turns.size()));
      long time = timestamp(input, number, start);
      byte[] value =
          input.json
              ? Records.json(number, time, vertex.recordBytes)
              : ByteBuffer.allocate(Long.BYTES + vertex.recordBytes).putLong(number).array();
      producer.send(new ProducerRecord<>(target.topic(), target.partition(), time, null, value));
    };
  }

  private static long timestamp(Spec.Input input, long number, long start) {
    if (number < input.backlog && input.backlogSeconds > 0) {
      return start - 1000L * input.backlogSeconds * (input.backlog - number) / input.backlog;
    }
    boolean isLate = new SplittableRandom(~number).nextDouble() < input.lateShare;
    return (input.timeStandsStill ? start : System.currentTimeMillis()) - (isLate ? LATE_MS : 0);
  }

  static WatermarkStrategy<Tuple2<Long, byte[]>> watermarks(Spec.Watermarks spec) {
    if (spec == null) {
      return WatermarkStrategy.noWatermarks();
    }
    WatermarkStrategy<Tuple2<Long, byte[]>> strategy =
        WatermarkStrategy.forBoundedOutOfOrderness(Duration.ofSeconds(2));
    if (spec.idleSeconds > 0) {
      strategy = strategy.withIdleness(Duration.ofSeconds(spec.idleSeconds));
    }
    return spec.driftSeconds == 0
        ? strategy
        : strategy.withWatermarkAlignment("all", Duration.ofSeconds(spec.driftSeconds));
  }

  static Source<Tuple2<Long, byte[]>, ?, ?> source(Spec.Vertex vertex) {
    var source =
        KafkaSource.<Tuple2<Long, byte[]>>builder()
            .setBootstrapServers(vertex.source.broker)
            .setProperties(vertex.source.consumer)
            .setTopics(new ArrayList<>(vertex.source.topics.keySet()))
            .setStartingOffsets(OffsetsInitializer.earliest())
            .setDeserializer(new Decoder(vertex))
            .build();
    return new WatchedSource<>(source, vertex, false);
  }

  private static final class Decoder
      implements KafkaRecordDeserializationSchema<Tuple2<Long, byte[]>> {
    private static final long serialVersionUID = 1;

    private final Spec.Vertex vertex;
    private transient Cost cost;

    Decoder(Spec.Vertex vertex) {
      this.vertex = vertex;
    }

    @Override
    public void open(DeserializationSchema.InitializationContext context) {
      cost = new Cost(vertex, context.getMetricGroup(), Cost.parallelismOfThisTask());
    }

    @Override
    public void deserialize(
        ConsumerRecord<byte[], byte[]> record, Collector<Tuple2<Long, byte[]>> output) {
      cost.pay();
      output.collect(Tuple2.of(ByteBuffer.wrap(record.value()).getLong(), record.value()));
    }

    @Override
    public TypeInformation<Tuple2<Long, byte[]>> getProducedType() {
      return Records.TYPE;
    }
  }
}
