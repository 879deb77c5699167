// bench/classic/gcbench.h
final class GcBench {
    private static final class Tree {
        Tree left, right;
        long depth;

        Tree() {}
        Tree(Tree left, Tree right, long depth) { this.left = left; this.right = right; this.depth = depth; }
    }

    static long run(int maxDepth, int arrayWords) {
        Tree longLived = topDown(maxDepth);
        long[] array = new long[arrayWords];
        for (int first = 0; first < arrayWords / 2; first += Delays.STEP_WORK) {
            fill(array, first, Math.min(first + Delays.STEP_WORK, arrayWords / 2));
            Delays.advance(Delays.STEP_WORK);
        }

        long checksum = 0;
        for (int depth = 4; depth <= maxDepth; depth += 2) {
            long trees = Numbers.nodesIn(maxDepth + 2) / Numbers.nodesIn(depth);
            for (long i = 0; i < trees; i++) checksum = Numbers.mix(checksum, sumTopDown(depth, i));
            for (long i = 0; i < trees; i++) checksum = Numbers.mix(checksum, sumBottomUp(depth, i));
        }
        return Numbers.mix(Numbers.mix(checksum, treeSum(longLived)), array[1000]);
    }

    private static void fill(long[] array, int first, int end) {
        for (int i = first; i < end; i++) array[i] = (long) i * i;
    }

    private static long sumTopDown(int depth, long i) {
        long sum = pathSum(topDown(depth), i) + i;
        endTree(depth);
        return sum;
    }

    private static long sumBottomUp(int depth, long i) {
        long sum = pathSum(bottomUp(depth), i) + i;
        endTree(depth);
        return sum;
    }

    // A large tree reports its work by subtrees, and a small one as a whole.
    private static void passNode(long depth) {
        if (Delays.ARE_MEASURED && depth == Delays.STEP_DEPTH) Delays.advance(Numbers.nodesIn(Delays.STEP_DEPTH));
    }

    private static void endTree(int depth) {
        if (Delays.ARE_MEASURED && depth < Delays.STEP_DEPTH) Delays.advance(Numbers.nodesIn(depth));
    }

    private static Tree topDown(int depth) {
        Tree root = new Tree();
        populate(root, depth);
        return root;
    }

    private static void populate(Tree node, int depth) {
        if (depth == 0) return;
        passNode(depth);
        node.left = new Tree();
        node.right = new Tree();
        node.depth = depth;
        populate(node.left, depth - 1);
        populate(node.right, depth - 1);
    }

    private static Tree bottomUp(int depth) {
        if (depth == 0) return new Tree();
        passNode(depth);
        Tree left = bottomUp(depth - 1);
        Tree right = bottomUp(depth - 1);
        return new Tree(left, right, depth);
    }

    // Each bit of `path` is a turn.
    private static long pathSum(Tree node, long path) {
        long sum = 0;
        for (; node != null; path >>= 1) {
            sum += node.depth + 1;
            node = (path & 1) == 0 ? node.left : node.right;
        }
        return sum;
    }

    private static long treeSum(Tree node) {
        if (node == null) return 0;
        passNode(node.depth);
        return node.depth + 1 + treeSum(node.left) + treeSum(node.right);
    }
}
