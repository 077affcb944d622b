/* What the ICRC catches, and what it lets pass. test_packet.c has known values. */
#include "harness/test.h"
#include "wire/icrc.h"

/* The one byte of the BTH that routers may change. */
#define CONGESTION_BYTE 4

static struct datagram sealed(const char *source, const char *destination, size_t size_bytes,
			      uint16_t ipv4_id)
{
	static uint8_t bytes[PACKET_MAX_BYTES];
	struct datagram datagram = { .source_port = 50000,
				     .destination_port = ROCE_UDP_PORT,
				     .ipv4_id = ipv4_id,
				     .size_bytes = size_bytes,
				     .bytes = bytes };
	uint64_t random = size_bytes;

	assert_true(address_parse(source, &datagram.route.source));
	assert_true(address_parse(destination, &datagram.route.destination));
	random_fill(&random, bytes, size_bytes);
	icrc_seal(&datagram);
	return datagram;
}

static struct datagram sealed_ipv4(size_t size_bytes, uint16_t ipv4_id)
{
	return sealed("192.0.2.1", "192.0.2.2", size_bytes, ipv4_id);
}

static bool passes(struct datagram datagram)
{
	return icrc_matches_some_id(&datagram);
}

static void assert_id_is_found(size_t size_bytes, uint16_t id)
{
	struct datagram datagram = sealed_ipv4(size_bytes, id);

	datagram.ipv4_id = 0x1234;
	assert_int_equal(icrc_matches(&datagram), id == 0x1234);
	assert_true(icrc_matches_some_id(&datagram));
	assert_int_equal(datagram.ipv4_id, id);
}

static void any_ipv4_id_is_found_at_any_size(void **state)
{
	for (uint32_t id = 0; id <= UINT16_MAX; id++)
		assert_id_is_found(64, id);
	for (size_t size_bytes = BTH_BYTES + ICRC_BYTES; size_bytes <= PACKET_MAX_BYTES;
	     size_bytes += 4)
		assert_id_is_found(size_bytes, size_bytes * 40503);
}

static void every_flipped_bit_of_a_largest_packet_is_caught(void **state)
{
	for (int version = 4; version <= 6; version += 2) {
		struct datagram datagram =
			version == 4 ? sealed_ipv4(PACKET_MAX_BYTES, 77) :
				       sealed("2001:db8::1", "2001:db8::2", PACKET_MAX_BYTES, 0);

		for (size_t bit = 0; bit < 8 * datagram.size_bytes; bit++) {
			datagram.bytes[bit / 8] ^= BIT(bit % 8);
			assert_int_equal(passes(datagram), bit / 8 == CONGESTION_BYTE);
			datagram.bytes[bit / 8] ^= BIT(bit % 8);
		}
	}
}

static void only_what_routers_change_is_left_out(void **state)
{
	for (int version = 4; version <= 6; version += 2) {
		struct datagram original = version == 4 ?
						   sealed_ipv4(64, 77) :
						   sealed("2001:db8::1", "2001:db8::2", 64, 0);
		struct datagram changed[] = { original, original, original, original };

		changed[0].route.hop_limit = changed[0].route.traffic_class = 0xa5;
		assert_true(icrc_matches(&changed[0]));
		changed[1].source_port++;
		changed[2].route.source.s6_addr[15]++;
		changed[3].route.destination.s6_addr[15]++;
		for (size_t i = 1; i < ARRAY_SIZE(changed); i++)
			assert_false(passes(changed[i]));
	}
}

static void datagram_too_short_for_an_icrc_has_none(void **state)
{
	struct datagram datagram = sealed_ipv4(BTH_BYTES + ICRC_BYTES, 0);

	while (datagram.size_bytes--)
		assert_false(icrc_matches(&datagram) || passes(datagram));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_ipv4_id_is_found_at_any_size),
		cmocka_unit_test(every_flipped_bit_of_a_largest_packet_is_caught),
		cmocka_unit_test(only_what_routers_change_is_left_out),
		cmocka_unit_test(datagram_too_short_for_an_icrc_has_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
