//! The ways in which a scripted member errs.

use super::member::{GROUPS, Member, State};
use super::script::Script;
use crate::coordinator::GroupType;

/// The one place in which a turn is wrong.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mistake {
    Generation,
    MemberId,
    InstanceId,
    Group,
    Protocol,
    Field,
    /// A commit for any partition, from an earlier generation or after leaving.
    StaleCommit,
    /// A join in place of what is due, or a heartbeat in place of a join.
    OutOfTurn,
    /// A request while another is open.
    Impatience,
    IgnoredReply,
    Restart,
}

impl Mistake {
    pub fn pick(script: &mut Script<'_>) -> Self {
        use Mistake::*;
        script.pick(&[
            Generation,
            MemberId,
            InstanceId,
            Group,
            Protocol,
            Field,
            Field,
            StaleCommit,
            OutOfTurn,
            Impatience,
            IgnoredReply,
            Restart,
        ])
    }

    /// The member as it takes itself to be, for this one turn.
    pub fn apply(
        self,
        members: &[Member],
        index: usize,
        only: Option<GroupType>,
        script: &mut Script<'_>,
    ) -> Member {
        let mut member = members[index].clone();
        let Member { generation, identity, state, .. } = &mut member;
        match self {
            Self::Generation => *generation = generation.wrapping_add(script.pick(&[-1, 1, -9])),
            Self::StaleCommit => *generation = generation.wrapping_sub(script.pick(&[1, 2, 0])),
            Self::MemberId => {
                let other = &members[script.below(members.len())];
                identity.member_id.clone_from(&other.identity.member_id);
            }
            Self::InstanceId => {
                identity.instance_id = script.pick(&[None, Some("i")]).map(Into::into)
            }
            Self::Group => member.group = GROUPS.get(script.below(4)).unwrap_or(&""),
            Self::Protocol => member.protocol = member.other_protocol(only),
            Self::OutOfTurn if *state == State::Joining => *state = State::Active,
            Self::OutOfTurn => *state = State::Joining,
            Self::Field | Self::Impatience | Self::IgnoredReply | Self::Restart => {}
        }
        member
    }

    /// Whether the member acts on the reply.
    pub fn heeds_reply(self) -> bool {
        !matches!(self, Self::Generation | Self::Group | Self::Protocol | Self::IgnoredReply)
    }
}
