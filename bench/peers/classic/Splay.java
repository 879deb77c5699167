// bench/classic/splay.h
final class Splay {
    private static final int TEXT_BYTES = 40;

    private static final class Pair {
        final Object first, second;

        Pair(Object first, Object second) { this.first = first; this.second = second; }
    }

    private static final class Node {
        Node left, right;
        final Pair payload;
        final long key;

        Node(Pair payload, long key) { this.payload = payload; this.key = key; }
    }

    private Node root;
    private long checksum;

    static long run(int nodes, int payloadDepth, int replacements) {
        Splay tree = new Splay();
        long random = 42;
        for (int i = 0; i < nodes + replacements; i++) {
            random = Numbers.next(random);
            tree.insert(random >>> 2, payloadDepth);
            if (i >= nodes) tree.remove(payloadDepth, i);
            Delays.advance(1 + Numbers.nodesIn(payloadDepth + 1));
        }
        return tree.checksum;
    }

    // Makes a new node the root.
    private void insert(long key, int payloadDepth) {
        Node node = new Node(makePayload(payloadDepth, key), key);
        if (root != null) {
            Node nearest = splay(root, key);
            if (key > nearest.key) {
                node.left = nearest;
                node.right = nearest.right;
                nearest.right = null;
            } else {
                node.right = nearest;
                node.left = nearest.left;
                nearest.left = null;
            }
        }
        root = node;
    }

    // Removes the greatest key below the root's, or else the root.
    private void remove(int payloadDepth, long path) {
        Node victim = root;
        if (root.left != null) {
            victim = splay(root.left, root.key);
            root.left = victim.left;
        } else {
            root = root.right;
        }
        checksum = Numbers.mix(checksum, victim.key + probe(victim.payload, payloadDepth, path));
    }

    private static Pair makePayload(int depth, long seed) {
        Object first = depth == 0 ? Texts.make(0, TEXT_BYTES) : makePayload(depth - 1, seed);
        Object second = depth == 0 ? Texts.make(seed, TEXT_BYTES) : makePayload(depth - 1, seed + 1);
        return new Pair(first, second);
    }

    // A word from one text of a payload. Each bit of `path` is a turn.
    private static long probe(Pair pair, int depth, long path) {
        for (; depth > 0; depth--, path >>= 1) pair = (Pair) ((path & 1) == 0 ? pair.first : pair.second);
        return Texts.word((byte[]) pair.second, 1);
    }

    // Top-down. Gives the new root, which has `wanted` or a key next to it.
    private static Node splay(Node top, long wanted) {
        Node lesser = null, lesserLast = null, greater = null, greaterFirst = null;
        while (wanted != top.key) {
            if (wanted < top.key) {
                Node child = top.left;
                if (child != null && wanted < child.key) {
                    top.left = child.right;
                    child.right = top;
                    top = child;
                }
                if (top.left == null) break;
                if (greater != null) greaterFirst.left = top; else greater = top;
                greaterFirst = top;
                top = top.left;
            } else {
                Node child = top.right;
                if (child != null && wanted > child.key) {
                    top.right = child.left;
                    child.left = top;
                    top = child;
                }
                if (top.right == null) break;
                if (lesser != null) lesserLast.right = top; else lesser = top;
                lesserLast = top;
                top = top.right;
            }
        }
        if (lesser != null) {
            lesserLast.right = top.left;
            top.left = lesser;
        }
        if (greater != null) {
            greaterFirst.left = top.right;
            top.right = greater;
        }
        return top;
    }
}
