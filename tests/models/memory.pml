/*
 * Shared memory with a store buffer for each thread, so that a load can overtake an earlier write.
 *
 * It is weaker than x86, where every read-modify-write is a fence. As in C11, a write is sure to
 * precede a later load only if both are sequentially consistent, or a fence is between them.
 * Writes keep their order among themselves, and so do loads: each is at least release or acquire.
 *
 * A model defines WORDS and THREADS, which is at most 3. Its threads are its first processes, and
 * it starts `write_back` after them.
 */
#define BUFFER_SLOTS 3

mtype = { WEAK, SEQ_CST };

typedef Write {
	byte address;
	byte value;
	bit is_seq_cst
};

typedef Buffer {
	byte count;
	Write writes[BUFFER_SLOTS] /* the oldest first, and zeroes after the newest */
};

byte memory[WORDS];
Buffer buffers[THREADS];
/* 1 + the thread that has read the word to modify it. No other may write it until that lands. */
byte holder[WORDS];
hidden byte at;

#define MINE buffers[_pid]
#define HAS_SEQ_CST_WRITE \
	(MINE.writes[0].is_seq_cst || MINE.writes[1].is_seq_cst || MINE.writes[2].is_seq_cst)

inline buffer_write(word, new_value, order)
{
	MINE.writes[MINE.count].value = new_value;
	MINE.writes[MINE.count].address = word;
	MINE.writes[MINE.count].is_seq_cst = (order == SEQ_CST);
	MINE.count++
}

inline store(word, new_value, order)
{
	d_step { MINE.count < BUFFER_SLOTS -> buffer_write(word, new_value, order) }
}

/* A thread sees its own writes at once. */
inline load(result, word, order)
{
	d_step {
		order != SEQ_CST || !HAS_SEQ_CST_WRITE ->
		result = memory[word];
		for (at : 0 .. MINE.count - 1) {
			if
			:: MINE.writes[at].address == word -> result = MINE.writes[at].value
			:: else
			fi
		};
		skip
	}
}

/* A sequentially consistent read-modify-write. `new_value` may use `old`. */
inline modify(old, word, new_value)
{
	d_step {
		MINE.count == 0 && holder[word] == 0 ->
		old = memory[word];
		holder[word] = 1 + _pid;
		buffer_write(word, new_value, SEQ_CST)
	}
}

inline compare_exchange(old, word, expected, desired)
{
	d_step {
		modify(old, word, desired);
		if
		:: old != expected -> MINE.writes[0].value = old
		:: else
		fi
	}
}

inline fence()
{
	MINE.count == 0
}

#define OLDEST(thread) buffers[thread].writes[0]

inline land_oldest(thread)
{
	d_step {
		buffers[thread].count > 0 && (holder[OLDEST(thread).address] == 0 ||
					      holder[OLDEST(thread).address] == 1 + thread) ->
		memory[OLDEST(thread).address] = OLDEST(thread).value;
		holder[OLDEST(thread).address] = 0;
		buffers[thread].count--;
		for (at : 1 .. BUFFER_SLOTS - 1) {
			buffers[thread].writes[at - 1].address = buffers[thread].writes[at].address;
			buffers[thread].writes[at - 1].value = buffers[thread].writes[at].value;
			buffers[thread].writes[at - 1].is_seq_cst = buffers[thread].writes[at].is_seq_cst
		};
		buffers[thread].writes[BUFFER_SLOTS - 1].address = 0;
		buffers[thread].writes[BUFFER_SLOTS - 1].value = 0;
		buffers[thread].writes[BUFFER_SLOTS - 1].is_seq_cst = 0
	}
}

proctype write_back()
{
end:	do
	:: land_oldest(0)
	:: land_oldest(1)
#if THREADS > 2
	:: land_oldest(2)
#endif
	od
}
